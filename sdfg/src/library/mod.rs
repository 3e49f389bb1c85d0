//! The expanders, which choose one of the implementations of a [`Library`] node.

mod product;
mod solve;
mod standard;
mod sum;

use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use patchflux_dsl::{Function, Precision, ReductionKind, Type};
use rustc_hash::FxHashMap;

pub use product::{Plain, RegisterTiled};
pub use sum::shared_sum;

use crate::Error;
pub use crate::graph::library::{Kind, Library, Operand};
use crate::graph::{Container, Control, Global, Local, Memlet, Role, Scope, Sdfg, accesses};

/// How an expansion uses one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// Not at all.
    Skip,
    /// As one value: a literal, or a scalar that is read.
    Scalar,
    /// It is read.
    Read,
    /// It is written.
    Write,
    /// It is read and written.
    Both,
}

/// What an expander made of a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The region now holds the node's implementation.
    Expanded,
    /// The node is of its sort, but it cannot implement this one, for a reason.
    Unable(String),
    /// The node is none of its business.
    NotApplicable,
}

/// The fresh, empty part of a graph that an expander fills. It is dropped unless the outcome is `Expanded`.
pub struct Region<'a> {
    /// The implementation, which may hold other library nodes.
    pub body: Vec<Control>,
    scope: Scope<'a>,
    precision: Precision,
    needs_fences: bool,
    is_on_device: bool,
    declared: Vec<Global>,
}

impl Region<'_> {
    /// The graph's precision.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Whether the device's driver regroups arithmetic up to a [fence](patchflux_dsl::Op::Fence), and may round a
    /// multiply-add twice.
    pub fn needs_fences(&self) -> bool {
        self.needs_fences
    }

    /// Whether each cell of a box gets a thread of its own, so that loops over the box must stay as they are.
    pub fn is_on_device(&self) -> bool {
        self.is_on_device
    }

    /// An operand's type.
    pub fn type_of(&self, operand: &Operand) -> Option<Type> {
        match operand {
            Operand::Constant(value) => Some(value.ty),
            Operand::Memlet(memlet) => self.scope.describe(memlet.container).map(|(ty, _)| ty),
        }
    }

    /// Declares a scalar of the region's own.
    pub fn scalar(&mut self, name: &str, ty: Type) -> Memlet {
        let place = self.scope.globals.len() + self.declared.len();
        self.declared.push(Global { name: format!("{name}{place}"), ty, role: Role::Uniform });
        Memlet::scalar(Container::Global(place))
    }
}

/// One implementation of some library nodes.
pub trait Expander: Send + Sync {
    /// How its expansion of `node` uses each operand. The expansion is held to this.
    fn uses(&self, node: &Library) -> Vec<Use>;

    /// Fills `region` with an implementation of `node`.
    fn expand(&self, node: &Library, region: &mut Region) -> Outcome;
}

type Predicate = Arc<dyn Fn(&Library) -> bool + Send + Sync>;

/// The expanders that are on offer. Those with a predicate are asked first, and the latest of each sort first.
#[derive(Clone)]
pub struct Registry {
    by_kind: FxHashMap<Discriminant<Kind>, Vec<Arc<dyn Expander>>>,
    by_predicate: Vec<(Predicate, Arc<dyn Expander>)>,
    pub(crate) needs_fences: bool,
    pub(crate) is_on_device: bool,
}

/// Expansions that are nested deeper than this are taken to go round in circles.
const MAX_NESTING: usize = 16;

/// The standard expanders: fill, copy, reductions, dense solves, register-tiled products and the transcendentals.
impl Default for Registry {
    fn default() -> Self {
        let (by_kind, by_predicate) = Default::default();
        let mut registry = Self { by_kind, by_predicate, needs_fences: false, is_on_device: false };
        registry.for_kind(&Kind::Fill, standard::Transfer);
        registry.for_kind(&Kind::Copy, standard::Transfer);
        registry.for_kind(&Kind::Math(Function::Exp), standard::Polynomial);
        registry.for_kind(&Kind::Solve(Vec::new()), solve::Elimination);
        registry.for_kind(&Kind::Matmul, RegisterTiled::default());
        registry.for_kind(&Kind::Convolution, RegisterTiled::default());
        registry.for_kind(&Kind::Reduce(ReductionKind::Maximum), standard::Join);
        registry.when(|node| node.kind == Kind::Reduce(ReductionKind::Sum), sum::FixedPoint);
        registry
    }
}

impl Registry {
    /// Offers `expander` every node of the same variant as `kind`.
    pub fn for_kind(&mut self, kind: &Kind, expander: impl Expander + 'static) {
        self.by_kind.entry(discriminant(kind)).or_default().push(Arc::new(expander));
    }

    /// Offers `expander` every node that passes `predicate`.
    pub fn when(
        &mut self,
        predicate: impl Fn(&Library) -> bool + Send + Sync + 'static,
        expander: impl Expander + 'static,
    ) {
        self.by_predicate.push((Arc::new(predicate), Arc::new(expander)));
    }

    /// Replaces every library node in `graph` by an implementation.
    pub fn expand(&self, graph: &mut Sdfg) -> Result<(), Error> {
        self.expand_in(&mut graph.body, &mut graph.globals, &[], graph.precision, 0)
    }

    fn expand_in(
        &self,
        body: &mut Vec<Control>,
        globals: &mut Vec<Global>,
        locals: &[Local],
        precision: Precision,
        depth: usize,
    ) -> Result<(), Error> {
        for mut control in std::mem::take(body) {
            match &mut control {
                Control::Library(node) => {
                    let (mut expansion, declared) = self.choose(node, Scope { globals, locals }, precision, depth)?;
                    globals.extend(declared);
                    self.expand_in(&mut expansion, globals, locals, precision, depth + 1)?;
                    body.extend(expansion);
                    continue;
                }
                Control::Boxes(boxes) => self.expand_in(&mut boxes.body, globals, &boxes.locals, precision, depth)?,
                other => {
                    for inner in other.bodies_mut() {
                        self.expand_in(inner, globals, locals, precision, depth)?;
                    }
                }
            }
            body.push(control);
        }
        Ok(())
    }

    fn choose(
        &self,
        node: &Library,
        scope: Scope,
        precision: Precision,
        depth: usize,
    ) -> Result<(Vec<Control>, Vec<Global>), Error> {
        let place = node.source.as_ref().map_or(String::new(), |source| format!("{source}: "));
        let refuse = |reason: &str| Err(Error::Invalid(format!("{place}cannot expand `{}`: {reason}", node.kind)));
        if depth > MAX_NESTING {
            return refuse("its expansions never end");
        }
        let filtered =
            self.by_predicate.iter().rev().filter(|(applies, _)| applies(node)).map(|(_, expander)| expander);
        let mut reason = "no expander is registered for it".to_string();
        for expander in filtered.chain(self.by_kind.get(&discriminant(&node.kind)).into_iter().flatten().rev()) {
            let Self { needs_fences, is_on_device, .. } = *self;
            let mut region =
                Region { body: Vec::new(), scope, precision, needs_fences, is_on_device, declared: Vec::new() };
            match expander.expand(node, &mut region) {
                Outcome::Expanded if region.keeps_to(node, &expander.uses(node)) => {
                    return Ok((region.body, region.declared));
                }
                Outcome::Expanded => {
                    return refuse("its expansion uses data in a way that the expander did not declare");
                }
                Outcome::Unable(why) => reason = why,
                Outcome::NotApplicable => {}
            }
        }
        refuse(&reason)
    }
}

impl Region<'_> {
    /// Whether the body touches only its own scalars, and the node's operands as `uses` says.
    fn keeps_to(&self, node: &Library, uses: &[Use]) -> bool {
        let mut keeps = uses.len() == node.operands.len();
        accesses(&self.body, &mut |access| {
            let container = access.memlet.container;
            let allows = |(operand, usage): (&Operand, &Use)| {
                operand.memlet().is_some_and(|memlet| memlet.container == container)
                    && match usage {
                        Use::Skip => false,
                        Use::Scalar => !access.writes && access.memlet.subscripts.is_empty(),
                        Use::Read => !access.writes,
                        Use::Write => access.writes && access.combine.is_none(),
                        Use::Both => true,
                    }
            };
            let is_own = matches!(container, Container::Global(global) if global >= self.scope.globals.len());
            keeps &= is_own || node.operands.iter().zip(uses).any(allows);
        });
        keeps
    }
}
