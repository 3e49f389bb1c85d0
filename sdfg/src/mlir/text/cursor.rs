//! Taking tokens from the front of a text.

pub(super) type Parsed<T> = Result<T, String>;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    pub fn sees(&mut self, token: &str) -> bool {
        self.0 = self.0.trim_start();
        self.0.starts_with(token)
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let is_next = self.sees(token);
        self.0 = &self.0[if is_next { token.len() } else { 0 }..];
        is_next
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.missing(token)) }
    }

    pub fn missing(&self, what: &str) -> String {
        format!("expected {what} before `{}`", self.0.chars().take(40).collect::<String>())
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(length);
        taken
    }

    /// A name or a number, which may be empty.
    pub fn word(&mut self) -> &'a str {
        self.0 = self.0.trim_start();
        self.take(self.0.find(|c: char| !c.is_ascii_alphanumeric() && !"_$.".contains(c)).unwrap_or(self.0.len()))
    }

    /// What stands between quotes. The printer writes a quote inside as `\22`.
    pub fn quoted(&mut self) -> Parsed<&'a str> {
        self.expect("\"")?;
        let inside = self.take(self.0.find('"').ok_or_else(|| self.missing("a closing quote"))?);
        self.expect("\"").map(|()| inside)
    }

    /// A word, or a string with its escapes resolved.
    pub fn name(&mut self) -> Parsed<String> {
        if !self.sees("\"") {
            return Ok(self.word().into());
        }
        let (mut bytes, mut rest) = (Vec::new(), self.quoted()?);
        while let Some((plain, escaped)) = rest.split_once('\\') {
            let code = escaped.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
            bytes.extend(plain.bytes().chain([code.unwrap_or(b'\\')]));
            rest = escaped.get(if code.is_some() { 2 } else { 1 }..).unwrap_or_default();
        }
        bytes.extend(rest.bytes());
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// All up to the first of `ends`, or the first closing bracket, that lies outside brackets and quotes.
    pub fn balanced(&mut self, ends: &[u8]) -> &'a str {
        self.0 = self.0.trim_start();
        let (bytes, mut depth, mut place) = (self.0.as_bytes(), 0, 0);
        while let Some(byte) = bytes.get(place) {
            match (byte, bytes.get(place + 1)) {
                (b'"', _) => place += self.0[place + 1..].find('"').map_or(0, |length| length + 1),
                (b'-', Some(b'>')) | (b'<' | b'>', Some(b'=')) => place += 1,
                (b'(' | b'[' | b'{' | b'<', _) => depth += 1,
                (b')' | b']' | b'}' | b'>', _) if depth == 0 => break,
                (b')' | b']' | b'}' | b'>', _) => depth -= 1,
                _ if depth == 0 && ends.contains(byte) => break,
                _ => {}
            }
            place += 1;
        }
        self.take(place).trim_end()
    }

    /// Items with commas between them, up to and including `close`.
    pub fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }
}
