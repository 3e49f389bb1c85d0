//! A program as an SDFG of DaCe 1.0.2: a state for each fused map, whose block is one tasklet in C++.
//!
//! Arrays are dense, `[field][z][y][x]` with their ghosts. Parameters that have a value are baked in.

use std::collections::BTreeMap;

use patchflux_dsl::{Scalar, Type, Value};
use patchflux_sdfg::Error;
use patchflux_sdfg::graph::{
    Atom, Column, Combine, Container, Control, Index, Local, Map, Memlet, Node, Range, Role, Sdfg, axes_in,
};
use patchflux_sdfg::loops::ScalarC;
use serde_json::{Value as Json, json};

use super::Export;
use super::names::Namer;
use crate::offload;

/// DaCe compiles with `-ffast-math` by default, which would break the transcendentals and the guards.
const ARITHMETIC: &str = "#ifdef __clang__\n#pragma float_control(precise, on)\n#pragma clang fp contract(off)\n#else\n\
                          #pragma GCC optimize(\"no-fast-math\", \"no-math-errno\", \"fp-contract=off\")\n#endif\n";
/// The names that tasklets use, beside their connectors'.
const TAKEN: &str = "x y z i32 i64 u32 u64 f32 f64 idx modulo quotient fabs sqrt floor fma std dace exact";

/// One of DaCe's data descriptors.
#[derive(Clone)]
struct Data {
    name: String,
    ty: Type,
    /// For each dimension, the memlet's subscript that it takes, that one's lowest value, and its size.
    dimensions: Vec<(usize, i64, i64)>,
}

/// What a connector moves: an element of some data, and how a write is joined.
struct Access {
    connector: String,
    data: Data,
    subscripts: Vec<Index>,
    join: Option<&'static str>,
}

struct Writer<'a> {
    graph: &'a Sdfg,
    namer: Namer,
    descriptors: serde_json::Map<String, Json>,
    data: BTreeMap<Container, Data>,
    baked: BTreeMap<Container, Value>,
    states: Vec<Json>,
}

impl Export<'_> {
    /// The text of a `.sdfg` file.
    pub fn dace(&self) -> Result<String, Error> {
        let (mut graph, real) = (self.graph()?, self.precision.real());
        self.pipeline.run_through("fuse", &mut graph)?;
        let scalars = (self.program.arrays.len()..).map(Container::Global).zip(&self.program.scalars);
        // One that is never read is no argument either.
        let value = |scalar: &Scalar| scalar.value.or((!self.program.reads_scalar(&scalar.name)).then_some(0.0));
        let baked = scalars.filter_map(|(global, scalar)| Some((global, Value::new(real, value(scalar)?)))).collect();
        let (descriptors, data, states) = Default::default();
        let mut writer = Writer { graph: &graph, namer: Namer::new(TAKEN), descriptors, data, baked, states };
        writer.globals();
        writer.body(&graph.body, &[])?;

        let mut code = ARITHMETIC.to_owned();
        code += &offload::prelude_for("i64", &offload::REALS, |ty| format!("__builtin_bit_cast({ty}, "));
        code += &format!("namespace exact {{\n{}}}\n", offload::builtins(&offload::REALS));
        let transition = |state: usize| {
            let data = json!({ "type": "InterstateEdge", "attributes": {}, "label": "" });
            json!({ "type": "Edge", "attributes": { "data": data }, "src": (state - 1).to_string(), "dst": state.to_string() })
        };
        let file = json!({
            "type": "SDFG",
            "attributes": {
                "name": Namer::new("").name(self.name),
                "_arrays": writer.descriptors,
                "global_code": { "frame": cpp(&code) },
                "init_code": { "frame": cpp("") },
                "exit_code": { "frame": cpp("") },
            },
            "edges": (1..writer.states.len()).map(transition).collect::<Json>(),
            "nodes": writer.states,
            "label": "",
            "cfg_list_id": 0,
            "start_block": 0,
            "dace_version": "1.0.2",
        });
        Ok(file.to_string())
    }
}

fn cpp(code: &str) -> Json {
    json!({ "string_data": code, "language": "CPP" })
}

/// A subset from its first and last index along each dimension.
fn subset(ends: impl Iterator<Item = [Index; 2]>) -> Json {
    let range = |[start, end]: [Index; 2]| json!({ "start": start.to_string(), "end": end.to_string(), "step": "1", "tile": "1" });
    let ranges: Vec<Json> = ends.map(range).collect();
    json!({ "type": "Range", "ranges": if ranges.is_empty() { vec![range(Default::default())] } else { ranges } })
}

impl Access {
    /// The memlet of one element, or of the whole array.
    fn memlet(&self, is_whole: bool, is_read: bool, volume: i64) -> Json {
        let ends = self.data.dimensions.iter().map(|&(place, lowest, size)| match is_whole {
            true => [0.into(), (size - 1).into()],
            false => [(); 2].map(|()| self.subscripts[place].clone() - lowest),
        });
        let (subset, volume) = (subset(ends), volume.to_string());
        json!({ "data": self.data.name, "subset": subset, "volume": volume, "is_data_src": is_read, "wcr": self.join })
    }
}

impl Writer<'_> {
    fn declare(&mut self, name: &str, ty: Type, dimensions: Vec<(usize, i64, i64)>, role: &Role) -> Data {
        // Connectors are called `v0`, `v1`, and so on.
        let is_connector = name.strip_prefix('v').is_some_and(|rest| rest.parse::<usize>().is_ok());
        let name = self.namer.name(&if is_connector { format!("{name}_data") } else { name.into() });
        let sizes: Vec<i64> =
            dimensions.iter().map(|dimension| dimension.2).chain(dimensions.is_empty().then_some(1)).collect();
        let texts = |item: &dyn Fn(usize) -> i64| (0..sizes.len()).map(|n| item(n).to_string()).collect::<Json>();
        let dtype = if ty == Type::Bool {
            "bool".into()
        } else {
            format!("{}{}", if ty.is_real() { "float" } else { "int" }, 8 * ty.bytes())
        };
        let is_transient = matches!(role, Role::Workspace(_) | Role::Uniform);
        let mut attributes = json!({ "dtype": dtype, "shape": texts(&|n| sizes[n]), "transient": is_transient });
        // A result must be an array, since scalars are passed by value.
        let is_array = !dimensions.is_empty() || *role == Role::Result;
        if is_array {
            attributes["strides"] = texts(&|n| sizes[n + 1..].iter().product());
            attributes["offset"] = texts(&|_| 0);
            attributes["total_size"] = sizes.iter().product::<i64>().to_string().into();
        }
        self.descriptors.insert(
            name.clone(),
            json!({ "type": if is_array { "Array" } else { "Scalar" }, "attributes": attributes }),
        );
        Data { name, ty, dimensions }
    }

    fn globals(&mut self) {
        for (container, global) in (0..).map(Container::Global).zip(&self.graph.globals) {
            if self.baked.contains_key(&container) {
                continue;
            }
            // A field's subscripts are its patch, its component and x, y and z.
            let extents = global.layout().map_or(&[][..], |layout| layout.extents());
            let places = (1..extents.len().min(2)).chain((2..extents.len()).rev());
            let dimensions = places.map(|n| (n, extents[n].lower, extents[n].upper - extents[n].lower)).collect();
            let data = self.declare(&global.name, global.ty, dimensions, &global.role);
            self.data.insert(container, data);
        }
    }

    /// `index` in the one box, which is the whole patch.
    fn in_patch(&self, index: &Index) -> Index {
        index.substitute(&|atom| match *atom {
            Atom::Column(Column::Upper(axis)) => Some(i64::from(self.graph.shape.largest[axis]).into()),
            Atom::Column(_) => Some(0.into()),
            _ => None,
        })
    }

    fn body(&mut self, body: &[Control], locals: &[Local]) -> Result<(), Error> {
        for control in body {
            match control {
                Control::Map(map) => self.map(map, locals),
                Control::Boxes(boxes) => {
                    for (number, local) in boxes.locals.iter().enumerate() {
                        let dimension = |(place, axis): (usize, usize)| {
                            let halo = i64::from(local.halo[axis]);
                            (place, -halo, i64::from(self.graph.shape.largest[axis]) + halo)
                        };
                        let mut dimensions: Vec<_> = axes_in(local.axes).enumerate().map(dimension).collect();
                        dimensions.reverse();
                        let data = self.declare(&format!("t{number}"), local.ty, dimensions, &Role::Uniform);
                        self.data.insert(Container::Local(number), data);
                    }
                    self.body(&boxes.body, &boxes.locals)?;
                }
                _ => {
                    return Err(Error::Invalid(format!(
                        "`{}` has a loop or a branch, which is not written for DaCe",
                        self.graph.name
                    )));
                }
            }
        }
        Ok(())
    }

    fn access(&self, node: usize, memlet: &Memlet) -> Access {
        let subscripts = memlet.subscripts.iter().map(|index| self.in_patch(index)).collect();
        Access { connector: format!("v{node}"), data: self.data[&memlet.container].clone(), subscripts, join: None }
    }

    fn map(&mut self, map: &Map, locals: &[Local]) {
        let known = |range: &Range| Range {
            symbol: range.symbol,
            lower: self.in_patch(&range.lower),
            upper: self.in_patch(&range.upper),
        };
        let ranges: Vec<Range> = map.ranges.iter().map(known).collect();
        let (mut block, mut reads, mut writes, mut joins) = (map.block.clone(), Vec::new(), Vec::new(), Vec::new());
        let mut stores = String::new();
        for (place, node) in block.nodes.iter_mut().enumerate() {
            match node {
                Node::Index(index) => *index = self.in_patch(index),
                Node::Read(memlet) => match self.baked.get(&memlet.container) {
                    Some(&value) => *node = Node::Constant(value),
                    None => reads.push(self.access(place, memlet)),
                },
                Node::Write(memlet, value, combine) => {
                    stores += &format!("  v{place} = v{};\n", value.0);
                    let mut write = self.access(place, memlet);
                    // DaCe would join the terms one atomic operation at a time, and in any order. So they are kept.
                    if let Some(combine) = *combine {
                        let dimensions =
                            ranges.iter().map(extent).enumerate().map(|(n, [lowest, size])| (n, lowest, size));
                        let terms = self.declare("terms", write.data.ty, dimensions.collect(), &Role::Uniform);
                        let subscripts: Vec<Index> = ranges.iter().map(|range| range.symbol.into()).collect();
                        let term = |connector| Access {
                            connector,
                            data: terms.clone(),
                            subscripts: subscripts.clone(),
                            join: None,
                        };
                        let kept = term(write.connector.clone());
                        joins.push((term("v".into()), Access { join: Some(resolution(combine)), ..write }));
                        write = kept;
                    }
                    writes.push(write);
                }
                _ => {}
            }
        }
        let using = "  using exact::fabs; using exact::sqrt; using exact::floor; using exact::fma;\n";
        self.state(&ranges, &reads, &format!("{using}{}{stores}", ScalarC::block(self.graph, locals, &block)), &writes);
        for (mut term, total) in joins {
            term.connector = format!("{}0", total.connector);
            let code = format!("{} = {};", total.connector, term.connector);
            self.state(&ranges, &[term], &code, &[total]);
        }
    }

    /// Adds a state with one tasklet, in a map unless there are no `ranges`.
    fn state(&mut self, ranges: &[Range], reads: &[Access], code: &str, writes: &[Access]) {
        let (label, is_map) = (format!("block{}", self.states.len()), !ranges.is_empty());
        let [tasklet, entry, exit] = [0, 1, 2];
        let connectors = |accesses: &[Access], name: &dyn Fn(&Access) -> String| -> Json {
            accesses.iter().map(|access| (name(access), Json::Null)).collect::<serde_json::Map<_, _>>().into()
        };
        let through =
            |accesses: &[Access], side: &str| connectors(accesses, &|access| format!("{side}_{}", access.data.name));
        let own = |accesses: &[Access]| connectors(accesses, &|access| access.connector.clone());
        let mut nodes = vec![(
            "Tasklet",
            json!({ "label": label, "code": cpp(code), "in_connectors": own(reads), "out_connectors": own(writes) }),
        )];
        let mut edges = Vec::new();
        if is_map {
            nodes.push((
                "MapEntry",
                json!({
                    "label": format!("{label}_map"),
                    "params": ranges.iter().map(|range| range.symbol.to_string()).collect::<Json>(),
                    "range": subset(ranges.iter().map(|range| [range.lower.clone(), range.upper.clone() - 1])),
                    "schedule": if writes.iter().any(|write| write.join.is_some()) { "Sequential" } else { "Default" },
                    "in_connectors": through(reads, "IN"),
                    "out_connectors": through(reads, "OUT"),
                }),
            ));
            nodes.push((
                "MapExit",
                json!({ "in_connectors": through(writes, "IN"), "out_connectors": through(writes, "OUT") }),
            ));
            edges.extend(reads.is_empty().then(|| edge([(entry, None), (tasklet, None)], json!({}))));
            edges.extend(writes.is_empty().then(|| edge([(tasklet, None), (exit, None)], json!({}))));
        }

        let iterations: i64 = ranges.iter().map(|range| extent(range)[1]).product();
        for (accesses, is_read, border) in [(reads, true, entry), (writes, false, exit)] {
            let mut link =
                |outer, inner, memlet| edges.push(edge(if is_read { [outer, inner] } else { [inner, outer] }, memlet));
            let mut places = BTreeMap::new();
            for access in accesses {
                let name = &access.data.name;
                let [outside, inside] = if is_read { ["IN", "OUT"] } else { ["OUT", "IN"] }
                    .map(|side| (border, Some(format!("{side}_{name}"))));
                let place = *places.entry(name).or_insert_with(|| {
                    nodes.push(("AccessNode", json!({ "data": name })));
                    let uses = accesses.iter().filter(|other| other.data.name == *name).count() as i64;
                    if is_map {
                        link((nodes.len() - 1, None), outside, access.memlet(true, is_read, uses * iterations));
                    }
                    nodes.len() - 1
                });
                link(
                    if is_map { inside } else { (place, None) },
                    (tasklet, Some(access.connector.clone())),
                    access.memlet(false, is_read, 1),
                );
            }
        }

        let node = |(id, (kind, attributes)): (usize, (&str, Json))| {
            let scope = |node: usize, members: [usize; 2]| (is_map && members.contains(&id)).then(|| node.to_string());
            let (scope_entry, scope_exit) = (scope(entry, [tasklet, exit]), scope(exit, [tasklet, entry]));
            json!({ "type": kind, "label": label, "id": id, "attributes": attributes, "scope_entry": scope_entry, "scope_exit": scope_exit })
        };
        let nodes: Json = nodes.into_iter().enumerate().map(node).collect();
        let id = self.states.len();
        self.states.push(
            json!({ "type": "SDFGState", "label": label, "id": id, "attributes": {}, "nodes": nodes, "edges": edges }),
        );
    }
}

/// A range's first value and its length.
fn extent(range: &Range) -> [i64; 2] {
    [range.lower.constant, range.upper.constant - range.lower.constant]
}

/// An edge between two nodes, or their connectors.
fn edge([from, to]: [(usize, Option<String>); 2], memlet: Json) -> Json {
    json!({
        "type": "MultiConnectorEdge",
        "attributes": { "data": { "type": "Memlet", "attributes": memlet } },
        "src": from.0.to_string(), "src_connector": from.1, "dst": to.0.to_string(), "dst_connector": to.1,
    })
}

/// How DaCe is to resolve a write's conflict.
fn resolution(combine: Combine) -> &'static str {
    match combine {
        Combine::Add => "lambda a, b: a + b",
        Combine::Max => "lambda a, b: a if a > b or a != a else b",
        Combine::Min => "lambda a, b: a if a < b or a != a else b",
        Combine::Guard => "lambda a, b: a + b * 0",
    }
}
