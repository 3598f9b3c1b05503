//! Counts the values in JSON text, so that a huge input can be refused before it is parsed.

/// The most keys and values in one input. Parsed, each takes far more memory than its text.
pub const MAX_VALUES: usize = 4_000_000;

/// How many keys and values JSON text holds, found without building them.
pub fn count_values(text: &str) -> serde_json::Result<usize> {
    serde_json::from_str::<Count>(text).map(|count| count.0)
}

struct Count(usize);

impl<'de> serde::Deserialize<'de> for Count {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(1))
    }
}

macro_rules! scalars {
    ($($method:ident($($type:ty)?)),+) => {$(
        fn $method<E>(self $(, _: $type)?) -> Result<Self, E> {
            Ok(self)
        }
    )+};
}

impl<'de> serde::de::Visitor<'de> for Count {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a JSON value")
    }

    scalars!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: serde::de::SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self(item)) = items.next_element()? {
            self.0 += item;
        }
        Ok(self)
    }

    fn visit_map<A: serde::de::MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((Self(key), Self(member))) = entries.next_entry()? {
            self.0 += key + member;
        }
        Ok(self)
    }
}
