//! Writing the view back as maps and transients.
//!
//! Every map is placed so that its range ends where the box does, and starts some halo below it. A transient is then
//! only ever read at or behind the current cell, which is what lets maps take turns row by row.

use std::cmp::Reverse;

use patchflux_dsl::{Offset, Reach};
use rustc_hash::FxHashMap;

use super::{Edge, Kind, Stencil, Target, Vertex, restrict};
use crate::graph::{BlockBuilder, Boxes, Column, Control, Index, Local, Memlet, NodeId, Symbol, box_range};
use crate::library::{self, Library, Operand};

/// The axes and halo of a map.
pub(crate) type Shape = (u8, Offset);

/// Where a stored vertex lives: its transient, and the offset at which the current cell computes it.
type Home = (usize, Offset);

struct Writer<'a> {
    stencil: &'a Stencil,
    locals: Vec<Local>,
    homes: Vec<Option<Home>>,
}

impl Stencil {
    /// One map or library node for each operation, and a transient for each result.
    pub fn write_separately(&self) -> Control {
        let mut writer = Writer { stencil: self, locals: Vec::new(), homes: vec![None; self.vertices.len()] };
        let mut body = Vec::new();
        let reaches = self.reaches();
        for (place, vertex) in self.vertices.iter().enumerate() {
            let is_due = !vertex.is_leaf() && writer.homes[place].is_none();
            let Some(reach) = reaches[place].filter(|_| is_due) else { continue };
            if let Kind::Solve(_) = vertex.kind {
                body.push(writer.solve(place, &reaches));
                continue;
            }
            let (ranges, result) = (box_range(vertex.axes, reach.span()), writer.store(place, reach));
            let arguments = vertex.arguments.iter().map(|&edge| self.shifted(edge, reach.upper));
            let mut block = BlockBuilder::default();
            block.source = vertex.source.clone();
            body.push(match vertex.kind {
                Kind::Op(op) => {
                    let arguments: Vec<NodeId> = arguments.map(|edge| writer.fetch(&mut block, edge)).collect();
                    let value = block.apply(op, &arguments);
                    block.write(result, value, None);
                    block.over(ranges)
                }
                Kind::Call(function) => {
                    let operands =
                        arguments.map(|edge| writer.operand(edge)).chain([Operand::Memlet(result)]).collect();
                    let kind = library::Kind::Math(function);
                    Control::Library(Library { kind, ranges, operands, source: block.source })
                }
                _ => unreachable!("only operations have arguments"),
            });
        }

        let whole_box = box_range(self.all_axes(), Offset::ZERO);
        let mut last = BlockBuilder::default();
        for &(target, edge) in &self.sinks {
            if let Target::Reduce(result, kind) = target {
                let operands = vec![writer.operand(edge), Operand::Memlet(Memlet::scalar(result))];
                let (kind, ranges) = (library::Kind::Reduce(kind), whole_box.clone());
                body.push(Control::Library(Library { kind, ranges, operands, source: None }));
            } else {
                let value = writer.fetch(&mut last, edge);
                writer.sink(&mut last, target, value);
            }
        }
        body.push(last.over(whole_box));
        Control::Boxes(Boxes { locals: writer.locals, body, tiling: None })
    }

    /// For each vertex, the maps that evaluate it and at which offsets. One that is `stored` has a map of its own
    /// shape, and the others are computed afresh in each map that needs them.
    pub fn instances(&self, stored: &[bool]) -> Vec<Vec<(Shape, Offset)>> {
        let mut instances: Vec<Vec<(Shape, Offset)>> = vec![Vec::new(); self.vertices.len()];
        for &(_, edge) in &self.sinks {
            instances[edge.vertex].push(((self.all_axes(), Offset::ZERO), edge.offset));
        }
        for (place, vertex) in self.vertices.iter().enumerate().rev() {
            instances[place].sort_unstable();
            instances[place].dedup();
            let evaluated = match self.home(place, &instances[place]).filter(|_| stored[place]) {
                Some(home) => vec![home],
                None => instances[place].clone(),
            };
            for (&edge, &(shape, offset)) in vertex.arguments.iter().flat_map(|e| evaluated.iter().map(move |i| (e, i)))
            {
                instances[edge.vertex].push((shape, self.shifted(edge, offset).offset));
            }
        }
        instances
    }

    /// The map and the offset at which a vertex must be computed to serve all its `uses`.
    pub fn home(&self, vertex: usize, uses: &[(Shape, Offset)]) -> Option<(Shape, Offset)> {
        let axes = self.vertices[vertex].axes;
        let boxes = uses.iter().map(|&((_, halo), upper)| Reach { lower: upper - restrict(halo, axes), upper });
        boxes.reduce(Reach::union).map(|reach| ((axes, reach.span()), reach.upper))
    }

    /// One map for each shape, with a transient for each `stored` vertex that another map needs.
    pub fn write_fused(&self, stored: &[bool]) -> Control {
        let mut writer = Writer { stencil: self, locals: Vec::new(), homes: vec![None; self.vertices.len()] };
        let mut maps: FxHashMap<Shape, (BlockBuilder, FxHashMap<Edge, NodeId>)> = FxHashMap::default();
        let mut sinks: Vec<Vec<(Target, Edge)>> = vec![Vec::new(); self.vertices.len()];
        self.sinks.iter().for_each(|&sink| sinks[sink.1.vertex].push(sink));

        for (place, (vertex, uses)) in self.vertices.iter().zip(self.instances(stored)).enumerate() {
            if let Kind::Op(op) = vertex.kind {
                let home = self.home(place, &uses).filter(|_| stored[place]);
                for &(shape, offset) in if home.is_some() { home.as_slice() } else { &uses } {
                    let (block, values) = maps.entry(shape).or_default();
                    block.source = vertex.source.clone();
                    let value_of = |&edge| {
                        let edge = self.shifted(edge, offset);
                        values.get(&edge).copied().unwrap_or_else(|| writer.fetch(block, edge))
                    };
                    let arguments: Vec<NodeId> = vertex.arguments.iter().map(value_of).collect();
                    let value = block.apply(op, &arguments);
                    values.insert(Edge { vertex: place, offset }, value);
                    if home.is_some_and(|home| uses != [home]) {
                        block.write(writer.store(place, Reach { lower: offset - shape.1, upper: offset }), value, None);
                    }
                }
            }
            // Writing a value as soon as it is known frees its register.
            for &(target, edge) in &sinks[place] {
                let (block, values) = maps.entry((self.all_axes(), Offset::ZERO)).or_default();
                let value = values.get(&edge).copied().unwrap_or_else(|| writer.fetch(block, edge));
                writer.sink(block, target, value);
            }
        }

        // A map reads only from maps of fewer axes or a wider halo.
        let mut maps: Vec<_> = maps.into_iter().collect();
        maps.sort_by_key(|&((axes, halo), _)| (axes.count_ones(), Reverse(halo.0.iter().sum::<i32>()), axes, halo));
        let body = maps.into_iter().map(|((axes, halo), (block, _))| block.over(box_range(axes, halo))).collect();
        Control::Boxes(Boxes { locals: writer.locals, body, tiling: None })
    }
}

impl Writer<'_> {
    /// Declares the transient that holds a vertex over `reach`, and gives the element that the current cell writes.
    fn store(&mut self, place: usize, reach: Reach) -> Memlet {
        let Vertex { ty, axes, storage, .. } = self.stencil.vertices[place];
        self.homes[place] = Some((self.locals.len(), reach.upper));
        self.locals.push(Local { ty, axes, halo: reach.span(), storage, slot: None, partial: None });
        Memlet::local(self.locals.len() - 1, axes, Offset::ZERO)
    }

    /// One library node for all the unknowns of the system at `first` that are needed.
    fn solve(&mut self, first: usize, reaches: &[Option<Reach>]) -> Control {
        let (stencil, system) = (self.stencil, &self.stencil.vertices[first]);
        let sibling = |(place, other): (usize, &Vertex)| match other.kind {
            Kind::Solve(unknown) if other.arguments == system.arguments => Some((place, unknown, reaches[place]?)),
            _ => None,
        };
        let wanted: Vec<_> = stencil.vertices.iter().enumerate().skip(first).filter_map(sibling).collect();
        let reach = wanted.iter().map(|wanted| wanted.2).reduce(Reach::union).unwrap_or_default();
        let mut operands: Vec<Operand> =
            system.arguments.iter().map(|&edge| self.operand(stencil.shifted(edge, reach.upper))).collect();
        operands.extend(wanted.iter().map(|&(place, ..)| Operand::Memlet(self.store(place, reach))));
        let kind = library::Kind::Solve(wanted.iter().map(|wanted| wanted.1).collect());
        let (ranges, source) = (box_range(system.axes, reach.span()), system.source.clone());
        Control::Library(Library { kind, ranges, operands, source })
    }

    /// A real leaf, or a stored vertex.
    fn operand(&self, Edge { vertex, offset }: Edge) -> Operand {
        Operand::Memlet(match self.stencil.vertices[vertex].kind {
            Kind::Constant(value) => return Operand::Constant(value),
            Kind::Scalar(scalar) => Memlet::scalar(scalar),
            Kind::Field(field) => field.at(self.stencil.dimensions, offset),
            _ => {
                let (local, written_at) = self.homes[vertex].expect("a vertex is written before its uses");
                Memlet::local(local, self.locals[local].axes, offset - written_at)
            }
        })
    }

    fn fetch(&self, block: &mut BlockBuilder, edge: Edge) -> NodeId {
        match self.stencil.vertices[edge.vertex].kind {
            Kind::Position(axis) => {
                block.index(Index::from(Symbol(axis)) + Column::Origin(axis) + i64::from(edge.offset[axis]))
            }
            _ => self.operand(edge).read(block),
        }
    }

    fn sink(&self, block: &mut BlockBuilder, target: Target, value: NodeId) {
        match target {
            Target::Field(field) => block.write(field.at(self.stencil.dimensions, Offset::ZERO), value, None),
            Target::Combine(scalar, combine) => block.write(Memlet::scalar(scalar), value, Some(combine)),
            Target::Reduce(..) => unreachable!("library nodes are expanded before maps are fused"),
        }
    }
}
