//! Graphs in Graphviz's language: a frame for each map or other control, and memlets as the edges between them.

use rustc_hash::FxHashMap;

use super::print::{list, ranges};
use super::{Container, Control, Map, Memlet, Node, Sdfg};

/// One drawing of some graphs. Data is an oval, anew after each write; tasklets are octagons.
pub fn to_dot(graphs: &[Sdfg]) -> String {
    let (mut text, mut names) = (String::new(), 0);
    for graph in graphs {
        let (edges, latest) = Default::default();
        let mut drawing = Drawing { graph, text: &mut text, names: &mut names, edges, latest };
        drawing.frame(&format!("sdfg {}", graph.name), |drawing| drawing.body(&graph.body));
        // An edge that is written inside a frame would pull its ends in.
        let edges = drawing.edges;
        text += &edges;
    }
    format!("digraph patchflux {{\nlabeljust=l\n{text}}}\n")
}

struct Drawing<'a> {
    graph: &'a Sdfg,
    text: &'a mut String,
    names: &'a mut usize,
    edges: String,
    /// The oval that stands for each container's present contents.
    latest: FxHashMap<Container, usize>,
}

fn quoted(text: &str) -> String {
    let text = text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", text.replace(char::is_control, " "))
}

impl Drawing<'_> {
    fn name(&mut self) -> usize {
        *self.names += 1;
        *self.names
    }

    fn frame<T>(&mut self, title: &str, fill: impl FnOnce(&mut Self) -> T) -> T {
        let name = self.name();
        *self.text += &format!("subgraph cluster{name} {{\nlabel={}\n", quoted(title));
        let inside = fill(self);
        *self.text += "}\n";
        inside
    }

    fn node(&mut self, shape: &str, label: &str) -> usize {
        let name = self.name();
        *self.text += &format!("n{name} [shape={shape}, label={}]\n", quoted(label));
        name
    }

    fn edge(&mut self, from: usize, to: usize, label: &str) {
        self.edges += &format!("n{from} -> n{to} [label={}]\n", quoted(label));
    }

    fn oval(&mut self, container: Container) -> usize {
        let oval = self.node("oval", &self.graph.name_of(container));
        self.latest.insert(container, oval);
        oval
    }

    /// The oval that a memlet reads, and the label of its edge.
    fn read(&mut self, memlet: &Memlet) -> (usize, String) {
        let oval = self.latest.get(&memlet.container).copied().unwrap_or_else(|| self.oval(memlet.container));
        (oval, list(&memlet.subscripts))
    }

    fn body(&mut self, body: &[Control]) {
        for control in body {
            let title = match control {
                Control::Map(map) => {
                    self.map(map);
                    continue;
                }
                Control::Library(library) => {
                    let node = self.node("folder", &format!("{} {}", library.kind, ranges(&library.ranges)));
                    let Some((output, inputs)) = library.operands.split_last() else { continue };
                    for (oval, label) in inputs.iter().filter_map(|o| Some(self.read(o.memlet()?))).collect::<Vec<_>>()
                    {
                        self.edge(oval, node, &label);
                    }
                    if let Some(memlet) = output.memlet() {
                        let oval = self.oval(memlet.container);
                        self.edge(node, oval, &list(&memlet.subscripts));
                    }
                    continue;
                }
                Control::Branch(condition, then, otherwise) => {
                    for (word, body) in [("if", then), ("unless", otherwise)] {
                        self.frame(&format!("{word} {}", self.graph.name_of(*condition)), |drawing| drawing.body(body));
                    }
                    continue;
                }
                Control::Loop(range, _) => format!("loop {}", ranges(std::slice::from_ref(range))),
                Control::Boxes(_) => "map boxes".into(),
                Control::Execution(block) => format!("execution {}", block.purpose),
                Control::March(_) => "march".into(),
                Control::Closure(_) => "closure".into(),
            };
            self.frame(&title, |drawing| {
                control.maps().into_iter().for_each(|map| drawing.map(map));
                control.bodies().into_iter().for_each(|inner| drawing.body(inner));
            });
        }
    }

    fn map(&mut self, map: &Map) {
        // Drawn first, so that they lie outside the frame.
        let reads: FxHashMap<&Memlet, _> = map.block.reads().map(|memlet| (memlet, self.read(memlet))).collect();
        let title = if map.ranges.is_empty() { "block".into() } else { format!("map {}", ranges(&map.ranges)) };
        let values = self.frame(&title, |drawing| {
            let mut values: Vec<(usize, String)> = Vec::new();
            for node in &map.block.nodes {
                values.push(match node {
                    Node::Constant(value) => (drawing.node("plain", &value.to_string()), String::new()),
                    Node::Index(index) => (drawing.node("plain", &index.to_string()), String::new()),
                    Node::Read(memlet) => reads[memlet].clone(),
                    Node::Write(_, value, _) => values[value.0].clone(),
                    Node::Tasklet(op, arguments) => {
                        let tasklet = drawing.node("octagon", &op.to_string());
                        for (place, (from, label)) in arguments.iter().map(|id| &values[id.0]).enumerate() {
                            let is_ordered = arguments.len() > 2 || arguments.len() == 2 && !op.commutes();
                            let port = if is_ordered { format!("#{} ", place + 1) } else { String::new() };
                            drawing.edge(*from, tasklet, &(port + label));
                        }
                        (tasklet, String::new())
                    }
                });
            }
            values
        });
        let mut written = FxHashMap::default();
        for (node, (from, _)) in map.block.nodes.iter().zip(values) {
            let Node::Write(memlet, _, combine) = node else { continue };
            let oval = *written.entry(memlet.container).or_insert_with(|| self.oval(memlet.container));
            let how = combine.map_or(String::new(), |combine| format!("{combine:?} ").to_lowercase());
            self.edge(from, oval, &(how + &list(&memlet.subscripts)));
        }
    }
}
