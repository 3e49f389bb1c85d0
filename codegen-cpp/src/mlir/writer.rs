//! MLIR's text: names, types, literals, locations and arithmetic on indices.

use std::collections::HashMap;

use patchflux_dsl::{Source, Type, Value};

/// The body of one function, as it is written.
pub(super) struct Writer {
    pub lanes: i64,
    /// What follows each operation that is written next.
    pub location: String,
    /// The constants, which stand at the top.
    header: String,
    text: String,
    names: usize,
    constants: HashMap<String, String>,
    /// For each open region, its operations that have no effect, by their text.
    regions: Vec<HashMap<String, String>>,
}

pub(super) fn scalar(ty: Type) -> String {
    if ty == Type::Bool { "i1".into() } else { ty.to_string() }
}

/// A string literal.
pub(super) fn quoted(text: &str) -> String {
    let escaped = |byte: u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    format!("\"{}\"", text.bytes().map(escaped).collect::<String>())
}

pub(super) fn location(source: &Source) -> String {
    format!(" loc({}:{}:{})", quoted(&source.file), source.line, source.column)
}

fn literal(value: Value) -> String {
    match value.to_f64() {
        _ if !value.ty.is_real() => value.to_string(),
        // MLIR reads every decimal as a double, and only with a point.
        number if number.is_finite() => match format!("{number:?}") {
            text if text.contains('.') => text,
            text => text.replace('e', ".0e"),
        },
        _ => format!("{:#x}", value.bits),
    }
}

impl Writer {
    pub fn new(lanes: i64) -> Self {
        let (location, header, text, names, constants) = Default::default();
        Self { lanes, location, header, text, names, constants, regions: vec![HashMap::new()] }
    }

    pub fn finish(self) -> String {
        self.header + &self.text
    }

    pub fn vector(&self, ty: Type) -> String {
        format!("vector<{}x{}>", self.lanes, scalar(ty))
    }

    pub fn name(&mut self) -> String {
        self.names += 1;
        format!("%{}", self.names)
    }

    /// An operation without a result.
    pub fn line(&mut self, line: &str) {
        self.text.extend(std::iter::repeat_n("  ", 1 + self.regions.len()).chain([line, &self.location, "\n"]));
    }

    /// An operation's result.
    pub fn value(&mut self, operation: &str) -> String {
        let name = self.name();
        self.line(&format!("{name} = {operation}"));
        name
    }

    /// The same, written only once, for an operation that neither reads nor writes memory.
    pub fn pure(&mut self, operation: String) -> String {
        self.regions.iter().find_map(|region| region.get(&operation).cloned()).unwrap_or_else(|| {
            let name = self.value(&operation);
            self.regions.last_mut().expect("the function's region is open").insert(operation, name.clone());
            name
        })
    }

    pub fn open(&mut self, line: &str) {
        self.line(line);
        self.regions.push(HashMap::new());
    }

    /// Leaves a region, whose brace the caller writes.
    pub fn close(&mut self) {
        self.regions.pop();
    }

    fn constant(&mut self, typed: String) -> String {
        self.constants.get(&typed).cloned().unwrap_or_else(|| {
            let name = self.name();
            self.header += &format!("    {name} = arith.constant {typed}\n");
            self.constants.insert(typed, name.clone());
            name
        })
    }

    /// A literal in every lane, with every bit.
    pub fn splat(&mut self, value: Value) -> String {
        self.constant(format!("dense<{}> : {}", literal(value), self.vector(value.ty)))
    }

    /// Each lane's number, times `step`.
    pub fn steps(&mut self, step: i64) -> String {
        let lanes: Vec<i32> = (0..self.lanes).map(|lane| (lane * step) as i32).collect();
        self.constant(format!("dense<{lanes:?}> : {}", self.vector(Type::I32)))
    }

    pub fn number(&mut self, number: i64) -> String {
        self.constant(format!("{number} : index"))
    }

    /// An operation of `arith` on two indices.
    pub fn on_indices(&mut self, operation: &str, a: &str, b: &str) -> String {
        self.pure(format!("arith.{operation} {a}, {b} : index"))
    }

    /// The same, where the second is a number.
    pub fn with_number(&mut self, operation: &str, a: &str, number: i64) -> String {
        let number = self.number(number);
        self.on_indices(operation, a, &number)
    }

    pub fn broadcast(&mut self, value: &str, ty: Type) -> String {
        self.value(&format!("vector.broadcast {value} : {} to {}", scalar(ty), self.vector(ty)))
    }

    pub fn first_lane(&mut self, vector: &str, ty: Type) -> String {
        self.value(&format!("vector.extract {vector}[0] : {} from {}", scalar(ty), self.vector(ty)))
    }
}
