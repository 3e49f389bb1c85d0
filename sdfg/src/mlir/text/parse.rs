//! Operations and their regions, in MLIR's generic form.

use std::sync::Arc;

use patchflux_dsl::Source;
use rustc_hash::FxHashMap;

use super::attribute::Glossary;
use super::cursor::{Cursor, Parsed};
use super::normalise::STANDARD_INPUT;
use super::{Attribute, Block, Definition, Operation, ValueType};

/// The block of the first module that holds a function, in the generic `text` of the `original` one.
pub(super) fn module(name: &str, original: &str, text: &str) -> Parsed<Block> {
    let (unknown, lines) = (Source { file: name.to_owned().into(), line: 0, column: 0 }, original.lines().collect());
    let mut parser = Parser { glossary: Glossary::of(text), lines, unknown, names: FxHashMap::default(), values: 0 };
    let start = if text.starts_with('"') { Some(0) } else { text.find("\n\"") };
    let mut module = parser.operation(&mut Cursor(&text[start.ok_or("it has no module")?..]))?;
    inherit_sources(&mut module);
    Ok(with_functions(module).unwrap_or_default())
}

fn with_functions(mut module: Operation) -> Option<Block> {
    let block = module.regions.pop().filter(|_| module.name == "builtin.module")?;
    match block.operations.iter().any(|operation| operation.name == "func.func") {
        true => Some(block),
        false => block.operations.into_iter().find_map(with_functions),
    }
}

/// What `mlir-opt` has made up or moved has no location, and takes that of its first user or of the operation around it.
fn inherit_sources(outer: &mut Operation) {
    for block in &mut outer.regions {
        let mut users: FxHashMap<usize, Arc<Source>> = FxHashMap::default();
        for operation in block.operations.iter_mut().rev() {
            let user = operation.results.first().and_then(|result| users.get(&result.value));
            if let Some(source) = user.filter(|_| operation.source.line == 0) {
                operation.source = source.clone();
            }
            for user in operation.nested().into_iter().chain([&*operation]).filter(|user| user.source.line > 0) {
                users.extend(user.operands.iter().map(|&value| (value, user.source.clone())));
            }
        }
        let arguments = block.arguments.iter_mut().map(|argument| &mut argument.source);
        let sources = arguments.chain(block.operations.iter_mut().map(|operation| &mut operation.source));
        sources.filter(|source| source.line == 0).for_each(|source| *source = outer.source.clone());
        block.operations.iter_mut().for_each(inherit_sources);
    }
}

struct Parser<'a> {
    glossary: Glossary<'a>,
    /// Those of the original text.
    lines: Vec<&'a str>,
    /// The file, without a line.
    unknown: Source,
    /// The first of the values that each name was last given to.
    names: FxHashMap<&'a str, usize>,
    values: usize,
}

impl<'a> Parser<'a> {
    fn operation(&mut self, text: &mut Cursor<'a>) -> Parsed<Operation> {
        let result = |text: &mut Cursor<'a>| {
            text.expect("%")?;
            Ok((text.word(), if text.eat(":") { text.word().parse().unwrap_or(0) } else { 1 }))
        };
        let names: Vec<(&str, usize)> = if text.sees("%") { text.list("=", result)? } else { Vec::new() };
        let name = text.name()?;
        text.expect("(")?;
        let operands = text.list(")", |text| self.operand(text))?;
        if text.eat("[") {
            text.list("]", |text| Ok(text.balanced(b",")))?;
        }
        let mut attributes = Vec::new();
        if text.eat("<") {
            attributes = self.dictionary(&mut Cursor(text.balanced(b"")))?;
            text.expect(">")?;
        }
        let regions = if text.eat("(") { text.list(")", |text| self.region(text))? } else { Vec::new() };
        attributes.extend(self.dictionary(text)?);
        text.expect(":")?;
        let operand_types = self.types(text)?;
        text.expect("->")?;
        let (result_types, source) = (self.types(text)?, self.location(text)?);

        let first = self.values;
        for (name, count) in names {
            self.names.insert(name, self.values);
            self.values += count;
        }
        let define = |(value, ty)| Definition { value, ty, source: source.clone(), uses: 0 };
        let (results, consumed, outlived) = ((first..).zip(result_types).map(define).collect(), Vec::new(), Vec::new());
        let alias = self.written_name(&source).filter(|_| name == "linalg.generic");
        Ok(Operation { name, alias, operands, operand_types, results, attributes, regions, source, consumed, outlived })
    }

    /// The operation's name that the original text has at `source`.
    fn written_name(&self, source: &Source) -> Option<String> {
        let line = self.lines.get(source.line.checked_sub(1)? as usize).filter(|_| source.file == self.unknown.file)?;
        let word = Cursor(line.get(source.column.checked_sub(1)? as usize..)?.trim_start_matches('"')).word();
        word.contains('.').then(|| word.into())
    }

    /// A name that is not defined yet can only be of a region that is not supported.
    fn operand(&self, text: &mut Cursor<'a>) -> Parsed<usize> {
        text.expect("%")?;
        let first = self.names.get(text.word()).copied().unwrap_or(0);
        Ok(first + if text.eat("#") { text.word().parse().unwrap_or(0) } else { 0 })
    }

    fn dictionary(&self, text: &mut Cursor<'a>) -> Parsed<Vec<(String, Attribute)>> {
        let entry = |text: &mut Cursor<'a>| {
            Ok((text.name()?, self.glossary.attribute(if text.eat("=") { text.balanced(b",") } else { "true" })))
        };
        if text.eat("{") { text.list("}", entry) } else { Ok(Vec::new()) }
    }

    fn types(&self, text: &mut Cursor<'a>) -> Parsed<Vec<ValueType>> {
        match text.eat("(") {
            true => text.list(")", |text| Ok(self.glossary.ty(text.balanced(b",")))),
            false => Ok(vec![self.glossary.ty(text.balanced(b" \n"))]),
        }
    }

    fn location(&self, text: &mut Cursor<'a>) -> Parsed<Arc<Source>> {
        text.expect("loc(")?;
        let source = self.glossary.source(text.balanced(b""));
        text.expect(")")?;
        Ok(match source {
            Some(own) if own.file == STANDARD_INPUT => Arc::new(Source { file: self.unknown.file.clone(), ..own }),
            Some(other) => Arc::new(other),
            None => Arc::new(self.unknown.clone()),
        })
    }

    fn region(&mut self, text: &mut Cursor<'a>) -> Parsed<Block> {
        text.expect("{")?;
        let mut first = None;
        while !text.eat("}") {
            first.get_or_insert(self.block(text)?);
        }
        Ok(first.unwrap_or_default())
    }

    fn block(&mut self, text: &mut Cursor<'a>) -> Parsed<Block> {
        let mut block = Block::default();
        if text.eat("^") {
            text.word();
            if text.eat("(") {
                block.arguments = text.list(")", |text| self.argument(text))?;
            }
            // The colon, and a comment on the block's predecessors.
            text.0 = text.0.split_once('\n').map_or("", |(_, rest)| rest);
        }
        while !text.sees("}") && !text.sees("^") {
            block.operations.push(self.operation(text)?);
        }
        Ok(block)
    }

    fn argument(&mut self, text: &mut Cursor<'a>) -> Parsed<Definition> {
        text.expect("%")?;
        self.names.insert(text.word(), self.values);
        self.values += 1;
        text.expect(":")?;
        let written = text.balanced(b",");
        let (ty, location) = written.split_at(written.find(" loc(").unwrap_or(written.len()));
        let source = self.location(&mut Cursor(location))?;
        Ok(Definition { value: self.values - 1, ty: self.glossary.ty(ty), source, uses: 0 })
    }
}
