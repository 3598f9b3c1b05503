//! Splits a streamed body into its JSON objects, however the network has divided it.

use serde_json::Value;

use super::Error;

pub const MAX_ELEMENT: usize = 16 << 20;

/// Reads one array of objects delivered piecemeal, or bare objects one after another.
#[derive(Default)]
pub struct Splitter {
    element: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
    frame: Frame,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Frame {
    #[default]
    Start,
    Bare,
    InArray,
    Closed,
}

fn broken(what: &str) -> Error {
    Error::Unanswered(format!("the stream {what}"))
}

impl Splitter {
    /// Takes one byte, and returns the object that it completes. An `error` element is an error.
    pub fn push(&mut self, byte: u8) -> Result<Option<Value>, Error> {
        if self.depth == 0 {
            self.frame = match (self.frame, byte) {
                (frame, b' ' | b'\n' | b'\r' | b'\t') => frame,
                (Frame::Start, b'[') | (Frame::InArray, b',' | b'{') => Frame::InArray,
                (Frame::Start | Frame::Bare, b'{') => Frame::Bare,
                (Frame::InArray, b']') => Frame::Closed,
                _ => return Err(broken("is not JSON objects")),
            };
            if byte != b'{' {
                return Ok(None);
            }
        }
        if self.element.len() == MAX_ELEMENT {
            let what = format!("has an element over the limit of {} MiB", MAX_ELEMENT >> 20);
            return Err(broken(&what));
        }
        self.element.push(byte);
        match byte {
            _ if self.escaped => self.escaped = false,
            b'\\' if self.in_string => self.escaped = true,
            b'"' => self.in_string = !self.in_string,
            b'{' if !self.in_string => self.depth += 1,
            b'}' if !self.in_string => self.depth -= 1,
            _ => {}
        }
        if self.depth > 0 {
            return Ok(None);
        }
        let parsed = serde_json::from_slice::<Value>(&std::mem::take(&mut self.element));
        let element =
            parsed.map_err(|error| broken(&format!("has an element that is not JSON: {error}")))?;
        match element.get("error").filter(|error| error.is_object()) {
            Some(error) => Err(Error::from_status(error)),
            None => Ok(Some(element)),
        }
    }

    pub fn finish(&self) -> Result<(), Error> {
        match self.frame {
            Frame::Bare | Frame::Closed if self.depth == 0 => Ok(()),
            _ => Err(broken("was cut short")),
        }
    }
}

/// Hands each object of a response to `each` as soon as it is whole.
pub async fn each_element(
    mut response: reqwest::Response,
    mut each: impl FnMut(Value) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut splitter = Splitter::default();
    while let Some(chunk) = response.chunk().await? {
        for byte in chunk {
            splitter.push(byte)?.map_or(Ok(()), &mut each)?;
        }
    }
    splitter.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::seeded;
    use proptest::prelude::*;
    use serde_json::json;

    fn split(bytes: &[u8]) -> Result<Vec<Value>, Error> {
        let mut splitter = Splitter::default();
        let elements = bytes
            .iter()
            .filter_map(|byte| splitter.push(*byte).transpose())
            .collect::<Result<_, _>>()?;
        splitter.finish().map(|()| elements)
    }

    #[test]
    fn an_error_after_text_is_an_error() {
        let error = split(br#"[{"a":1},{"error":{"code":400,"status":"FAILED_PRECONDITION"}}]"#)
            .unwrap_err();
        assert!(error.is(crate::model::resource::error::Code::FailedPrecondition));
    }

    #[test]
    fn an_endless_element_is_refused() {
        let endless = [b"[{\"a\":\"".as_slice(), &vec![b'x'; MAX_ELEMENT]].concat();
        assert!(
            split(&endless)
                .unwrap_err()
                .to_string()
                .contains("limit of 16 MiB")
        );
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn fuzz_any_text_survives_and_no_prefix_passes(texts in prop::collection::vec(r#"([{}\[\]"\\,é📊]|.){0,12}"#, 0..4)) {
            let elements: Vec<_> = texts.iter().map(|text| json!({"answer": {"text": text, text: [{}]}})).collect();
            let body = serde_json::to_vec_pretty(&elements).unwrap();
            prop_assert_eq!(split(&body).unwrap(), elements);
            for end in 0..body.len() {
                prop_assert!(split(&body[..end]).is_err());
            }
        }

        #[test]
        fn fuzz_damage_is_refused_or_read_as_serde_reads_it(edits in prop::collection::vec((0..44usize, any::<u8>()), 1..4)) {
            let mut body = r#"[{"a":"x\"}é","b":{"c":[1,{}]}},{"d":"\\"} ]"#.as_bytes().to_vec();
            edits.into_iter().for_each(|(at, byte)| body[at] = byte);
            let ours = split(&body);
            if let Ok(expected) = serde_json::from_slice::<Vec<serde_json::Map<String, Value>>>(&body) {
                prop_assert_eq!(ours.unwrap(), expected.into_iter().map(Value::Object).collect::<Vec<_>>());
            }
        }
    }
}
