// The form #filter shows or hides each <details> in a <section data-group>.
const form = document.getElementById("filter");
const sections = [...document.querySelectorAll("section[data-group]")].map((section) => ({
  section,
  items: [...section.querySelectorAll(":scope > details")].map((item) => ({ item, text: item.textContent.toLowerCase() })),
}));

function apply() {
  const words = form.elements.words.value.toLowerCase().split(/\s+/).filter(Boolean);
  const group = form.elements.group.value;
  let shown = 0;
  for (const { section, items } of sections) {
    const isChosen = !group || group === section.dataset.group;
    for (const { item, text } of items) {
      item.hidden = !isChosen || !words.every((word) => text.includes(word));
      if (!item.hidden) shown += 1;
    }
    section.hidden = items.every(({ item }) => item.hidden);
  }
  form.elements.shown.value = words.length ? `${shown || "No"} ${shown === 1 ? "match" : "matches"}` : "";
}

function move(step) {
  const summaries = [...document.querySelectorAll("section[data-group] > details:not([hidden]) > summary")];
  const current = document.activeElement.closest("details")?.firstElementChild;
  summaries[summaries.indexOf(current) + step]?.focus();
}

if (form) {
  form.hidden = document.getElementById("keys").hidden = false;
  form.addEventListener("input", apply);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    move(1);
  });
  document.addEventListener("keydown", (event) => {
    const action = { "/": () => form.elements.words.focus(), j: () => move(1), k: () => move(-1) }[event.key];
    if (action && event.target !== form.elements.words && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      action();
    }
  });
  // A browser restores the form on a reload.
  window.addEventListener("pageshow", apply);
}
