//! The rules that every graph keeps.

use patchflux_dsl::Type;

use super::{Atom, Column, Container, Control, Index, Local, Map, Memlet, Node, Range, Role, Scope, Sdfg, axes_in};
use crate::Error;

impl Sdfg {
    /// Checks that:
    ///
    /// 1. containers are declared, and memlets have one subscript for each extent;
    /// 2. nodes take earlier nodes that are no writes, of types that their operation accepts;
    /// 3. symbols are bound once, and records and transients are used only inside a map over boxes;
    /// 4. a transient is written before it is read, and is used only within its halo;
    /// 5. parameters are never written, and boxes only join values to other scalars of the launch;
    /// 6. a map's iterations are independent: each writes its own elements, and reads no other's;
    /// 7. a closure captures every global that it uses.
    ///
    /// Subscripts of arrays depend on the launch's table, so they are checked when a launch is prepared.
    pub fn verify(&self) -> Result<(), Error> {
        let mut verifier = Verifier { graph: self, locals: None, written: Vec::new(), ranges: Vec::new() };
        verifier.body(&self.body).map_err(|reason| Error::Invalid(format!("graph `{}`: {reason}", self.name)))
    }
}

struct Verifier<'a> {
    graph: &'a Sdfg,
    locals: Option<&'a [Local]>,
    /// For each transient, whether it has been written so far.
    written: Vec<bool>,
    ranges: Vec<&'a Range>,
}

type Verdict = Result<(), String>;

fn require(holds: bool, reason: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(reason()) }
}

impl<'a> Verifier<'a> {
    fn scope(&self) -> Scope<'a> {
        Scope { globals: &self.graph.globals, locals: self.locals.unwrap_or_default() }
    }

    fn body(&mut self, body: &'a [Control]) -> Verdict {
        for control in body {
            let (depth, outer_locals) = (self.ranges.len(), self.locals);
            match control {
                Control::Loop(range, _) => self.bind(range)?,
                &Control::Branch(condition, ..) => {
                    let is_mask = self.scope().describe(condition) == Some((Type::Bool, 0));
                    require(is_mask, || format!("a branch tests {condition:?}, which is no scalar mask"))?;
                    self.access(&Memlet::scalar(condition), false)?;
                }
                Control::Boxes(boxes) => {
                    require(self.locals.is_none(), || "a map over boxes lies inside another".into())?;
                    (self.locals, self.written) = (Some(&boxes.locals[..]), vec![false; boxes.locals.len()]);
                }
                // Its expansion is checked in full. Until then, any transient that it names counts as written.
                Control::Library(library) => {
                    for memlet in library.memlets() {
                        let declared = self.scope().describe(memlet.container).is_some();
                        require(declared, || format!("`{}` takes {:?}, undeclared", library.kind, memlet.container))?;
                        if let Container::Local(local) = memlet.container {
                            self.written[local] = true;
                        }
                    }
                }
                Control::Closure(closure) => {
                    let mut missing = None;
                    super::accesses(&closure.body, &mut |access| match access.memlet.container {
                        Container::Global(used) if closure.captures.iter().all(|c| c.global != used) => {
                            missing = Some(used)
                        }
                        _ => {}
                    });
                    require(missing.is_none(), || format!("a closure does not capture global {missing:?}"))?;
                }
                Control::Map(_) | Control::March(_) | Control::Execution(_) => {}
            }
            control.maps().into_iter().try_for_each(|map| self.map(map))?;
            control.bodies().into_iter().try_for_each(|inner| self.body(inner))?;
            self.ranges.truncate(depth);
            self.locals = outer_locals;
        }
        Ok(())
    }

    fn bind(&mut self, range: &'a Range) -> Verdict {
        self.index(&range.lower)?;
        self.index(&range.upper)?;
        require(self.ranges.iter().all(|outer| outer.symbol != range.symbol), || {
            format!("`{}` is bound twice", range.symbol)
        })?;
        self.ranges.push(range);
        Ok(())
    }

    fn index(&self, index: &Index) -> Verdict {
        let is_unknown = |atom: &Atom| match atom {
            Atom::Symbol(symbol) => self.ranges.iter().all(|range| range.symbol != *symbol),
            Atom::Column(_) => self.locals.is_none(),
            Atom::Quotient(_, divisor) | Atom::Remainder(_, divisor) => *divisor < 1,
        };
        require(!index.any(&is_unknown), || format!("`{index}` has no value here"))
    }

    fn map(&mut self, map: &'a Map) -> Verdict {
        let depth = self.ranges.len();
        map.ranges.iter().try_for_each(|range| self.bind(range))?;
        let locate = |(node, reason): (usize, String)| match map.block.sources.get(node).and_then(Option::as_ref) {
            Some(source) => format!("{source}: {reason}"),
            None => format!("node {node}: {reason}"),
        };
        map.block.types(self.scope()).map_err(locate)?;
        for (place, node) in map.block.nodes.iter().enumerate() {
            match node {
                Node::Index(index) => self.index(index),
                Node::Read(memlet) => self.access(memlet, false),
                Node::Write(memlet, _, combine) => self.write(map, memlet, combine.is_some()),
                _ => Ok(()),
            }
            .map_err(|reason| locate((place, reason)))?;
        }
        for memlet in map.block.writes() {
            if let Container::Local(local) = memlet.container {
                self.written[local] = true;
            }
        }
        self.ranges.truncate(depth);
        Ok(())
    }

    fn access(&self, memlet: &Memlet, defines: bool) -> Verdict {
        memlet.subscripts.iter().try_for_each(|subscript| self.index(subscript))?;
        let Container::Local(number) = memlet.container else { return Ok(()) };
        require(defines || self.written[number], || format!("transient {number} is read before it is written"))?;
        let local = &self.scope().locals[number];
        for (axis, subscript) in axes_in(local.axes).zip(&memlet.subscripts) {
            let range = self.ranges.iter().find_map(|range| Some((range, subscript.offset_from(range.symbol)?)));
            let inside = range.is_some_and(|(range, offset)| {
                let below = range.lower.clone() + offset - Column::Lower(axis) + i64::from(local.halo[axis]);
                let above = Index::from(Column::Upper(axis)) - range.upper.clone() - offset;
                [below, above].iter().all(|room| room.as_constant().is_some_and(|room| room >= 0))
            });
            require(inside, || format!("`{subscript}` may lie outside transient {number}"))?;
        }
        Ok(())
    }

    /// How far a subscript moves within a map, at most.
    fn travel(&self, map: &Map, subscript: &Index) -> Option<i64> {
        map.ranges.iter().try_fold(0_i64, |sum, range| {
            let count = || match range.box_axis() {
                Some(axis) => Some(self.graph.shape.largest[axis].into()),
                None => range.count(),
            };
            match subscript.stride(range.symbol)? {
                0 => Some(sum),
                stride => sum.checked_add(stride.checked_mul(count()?.max(1) - 1)?.checked_abs()?),
            }
        })
    }

    fn write(&self, map: &Map, memlet: &Memlet, joins: bool) -> Verdict {
        self.access(memlet, !joins)?;
        if let Container::Global(global) = memlet.container {
            let global = &self.graph.globals[global];
            require(global.role != Role::Parameter, || format!("the parameter `{}` is written", global.name))?;
            require(joins || self.locals.is_none() || global.layout().is_some(), || {
                format!("every box replaces the scalar `{}`", global.name)
            })?;
        }
        for range in &map.ranges {
            require(joins || memlet.advances_with(range.symbol), || {
                format!("each `{}` writes the same element", range.symbol)
            })?;
        }
        // Subscripts that differ by a table entry are the table's promise, as in a ghost exchange.
        let collides = |read: &Memlet| {
            let pairs = || read.subscripts.iter().zip(&memlet.subscripts);
            let apart = |(a, b): (&Index, &Index)| {
                let distance = a.clone() - b.clone();
                let is_beyond = |elements: i64| self.travel(map, a).is_some_and(|travel| elements.abs() > travel);
                // That keeps one child of a cell apart from the others.
                let keeps_parity = map.ranges.iter().all(|range| a.stride(range.symbol).is_some_and(|by| by % 2 == 0));
                let is_never_met = |elements: i64| is_beyond(elements) || keeps_parity && elements % 2 != 0;
                distance.as_constant().map_or(distance.mentions_columns(), is_never_met)
            };
            read.container == memlet.container && (joins || read != memlet) && !pairs().any(apart)
        };
        require(map.ranges.is_empty() || !map.block.reads().any(collides), || {
            "a map reads what another of its iterations writes".into()
        })
    }
}
