project: acme-prod
stores:
  hr: {files: 'gs://acme-handbook/hr/*', description: Finds the rules on leave and expenses.}
  it: {files: 'gs://acme-handbook/it/*', description: Finds help with laptops and passwords.}
frames:
  - {intent: TIME_OFF, when: The user asks about leave or holidays., prompt: Quote the rule., stores: [hr]}
  - {intent: IT_HELP, when: The user asks about a laptop or a password., prompt: Give the next step., stores: [it]}
checks:
  - {name: leave, query: 'How many days of leave do I get?', expect: {cites: [leave]}}
  - {name: laptop, query: 'My laptop was stolen. What now?', expect: {cites: [laptops]}}
