//! A program as plain data, so that it can be both traced and evaluated without the compiler.

use patchflux_dsl::{Centring, Condition, Expr, Int, Mask, Offset, Param, Program, Real, ReductionKind};

/// What a step computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Sort {
    Real,
    Int,
    Mask,
}

/// Everything that the DSL can do to values, under the DSL's own names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Operation {
    Neg,
    Abs,
    Sqrt,
    Floor,
    Sign,
    Powi(i32),
    Exp,
    Ln,
    Sin,
    Cos,
    Tan,
    Tanh,
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Atan2,
    Powf,
    Lt,
    Le,
    Gt,
    Ge,
    Equals,
    Differs,
    And,
    Or,
    Not,
    Select,
    ToInt,
    ToReal,
}

impl Operation {
    /// The result of an operation from reals to a real.
    pub fn on_reals<R: Real>(self, arguments: &[R]) -> Option<R> {
        use Operation::*;
        Some(match (self, arguments) {
            (Neg, &[a]) => -a,
            (Abs, &[a]) => a.abs(),
            (Sqrt, &[a]) => a.sqrt(),
            (Floor, &[a]) => a.floor(),
            (Sign, &[a]) => a.sign(),
            (Powi(exponent), &[a]) => a.powi(exponent),
            (Exp, &[a]) => a.exp(),
            (Ln, &[a]) => a.ln(),
            (Sin, &[a]) => a.sin(),
            (Cos, &[a]) => a.cos(),
            (Tan, &[a]) => a.tan(),
            (Tanh, &[a]) => a.tanh(),
            (Add, &[a, b]) => a + b,
            (Sub, &[a, b]) => a - b,
            (Mul, &[a, b]) => a * b,
            (Div, &[a, b]) => a / b,
            (Min, &[a, b]) => a.min(b),
            (Max, &[a, b]) => a.max(b),
            (Atan2, &[a, b]) => a.atan2(b),
            (Powf, &[a, b]) => a.powf(b),
            _ => return None,
        })
    }

    /// The result of a comparison of reals.
    pub fn compare<R: Real>(self, arguments: &[R]) -> Option<R::Mask> {
        use Operation::*;
        Some(match (self, arguments) {
            (Lt, &[a, b]) => a.lt(b),
            (Le, &[a, b]) => a.le(b),
            (Gt, &[a, b]) => a.gt(b),
            (Ge, &[a, b]) => a.ge(b),
            (Equals, &[a, b]) => a.equals(b),
            (Differs, &[a, b]) => a.differs(b),
            _ => return None,
        })
    }
}

/// One value. Steps name earlier steps by their place.
#[derive(Clone, Debug)]
pub enum Step {
    /// A literal.
    Literal(f64),
    /// The parameter with this number and value.
    Parameter(usize, f64),
    /// A component of an input array.
    Field(usize, usize),
    /// The cell's number along an axis.
    Index(usize),
    /// An earlier step at another cell.
    Shift(usize, Offset),
    /// An operation on earlier steps.
    Apply(Operation, Vec<usize>),
}

/// A program. Its arrays are the inputs, then one that holds the outputs.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    /// The number of axes.
    pub dimensions: usize,
    /// The components of each input array.
    pub inputs: Vec<usize>,
    /// The values.
    pub steps: Vec<(Sort, Step)>,
    /// The steps that are written to the last array.
    pub outputs: Vec<usize>,
    /// A step that is a field, and the step that is written over it.
    pub overwrites: Vec<(usize, usize)>,
    /// The steps that are reduced.
    pub reductions: Vec<(ReductionKind, usize)>,
}

#[derive(Clone, Copy)]
enum Traced {
    Real(Expr),
    Int(Int),
    Mask(Mask),
}

impl Traced {
    fn real(&self) -> Option<Expr> {
        if let Self::Real(value) = self { Some(*value) } else { None }
    }

    fn apply(operation: Operation, arguments: &[Self]) -> Self {
        use Operation::*;
        match (operation, arguments) {
            (Neg, &[Self::Int(a)]) => Self::Int(-a),
            (Add, &[Self::Int(a), Self::Int(b)]) => Self::Int(a + b),
            (Sub, &[Self::Int(a), Self::Int(b)]) => Self::Int(a - b),
            (Mul, &[Self::Int(a), Self::Int(b)]) => Self::Int(a * b),
            (And, &[Self::Int(a), Self::Int(b)]) => Self::Int(a & b),
            (Or, &[Self::Int(a), Self::Int(b)]) => Self::Int(a | b),
            (Lt, &[Self::Int(a), Self::Int(b)]) => Self::Mask(a.lt(b)),
            (Gt, &[Self::Int(a), Self::Int(b)]) => Self::Mask(a.gt(b)),
            (Equals, &[Self::Int(a), Self::Int(b)]) => Self::Mask(a.equals(b)),
            (And, &[Self::Mask(a), Self::Mask(b)]) => Self::Mask(a & b),
            (Or, &[Self::Mask(a), Self::Mask(b)]) => Self::Mask(a | b),
            (Not, &[Self::Mask(a)]) => Self::Mask(!a),
            (Select, &[Self::Mask(mask), Self::Real(yes), Self::Real(no)]) => Self::Real(mask.select(yes, no)),
            (ToInt, &[Self::Real(a)]) => Self::Int(a.to_int()),
            (ToReal, &[Self::Int(a)]) => Self::Real(a.to_real()),
            _ => {
                let reals: Vec<Expr> = arguments.iter().filter_map(Self::real).collect();
                let value = operation.on_reals(&reals).map(Self::Real);
                value.or_else(|| operation.compare(&reals).map(Self::Mask)).expect("a recipe's sorts agree")
            }
        }
    }
}

impl Recipe {
    /// The recipe in the DSL.
    pub fn program(&self) -> Program {
        let program = Program::trace_in(self.dimensions, "random", |trace| {
            let declare = |(array, &count)| trace.inputs(&format!("input{array}"), count, Centring::Cell);
            let fields: Vec<Vec<Expr>> = self.inputs.iter().enumerate().map(declare).collect();
            let mut values: Vec<Traced> = Vec::new();
            for (sort, step) in &self.steps {
                values.push(match *step {
                    Step::Literal(number) => match sort {
                        Sort::Real => Traced::Real(number.into()),
                        Sort::Int => Traced::Int((number as i32).into()),
                        Sort::Mask => Traced::Mask((number != 0.0).into()),
                    },
                    Step::Parameter(number, value) => Traced::Real(Param::new(&format!("p{number}"), value).get()),
                    Step::Field(array, component) => Traced::Real(fields[array][component]),
                    Step::Index(axis) => Traced::Int(trace.index(axis)),
                    Step::Shift(step, Offset(offset)) => match (values[step], &offset[..self.dimensions]) {
                        (Traced::Real(value), offset) => Traced::Real(value.shifted(offset)),
                        (Traced::Int(value), offset) => Traced::Int(value.shifted(offset)),
                        (Traced::Mask(value), offset) => Traced::Mask(value.shifted(offset)),
                    },
                    Step::Apply(operation, ref arguments) => {
                        Traced::apply(operation, &arguments.iter().map(|&step| values[step]).collect::<Vec<_>>())
                    }
                });
            }
            let real = |&step: &usize| values[step].real().expect("only reals are written or reduced");
            trace.outputs("output", &self.outputs.iter().map(real).collect::<Vec<_>>(), Centring::Cell);
            self.overwrites.iter().for_each(|(field, value)| trace.overwrite(real(field), real(value)));
            for (number, (kind, value)) in self.reductions.iter().enumerate() {
                trace.reduce(&format!("result{number}"), *kind, real(value));
            }
        });
        program.expect("a recipe keeps the DSL's rules")
    }
}
