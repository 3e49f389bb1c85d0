//! The variables of one function or routine.

use std::sync::Arc;

use patchflux_dsl::{Source, Type, Value};
use rustc_hash::FxHashMap;

use super::{Expression, Statement, Variable};

#[derive(Default)]
pub(super) struct Variables {
    pub types: Vec<Type>,
    pub sources: Vec<Option<Arc<Source>>>,
    /// The place that the next variables come from.
    pub source: Option<Arc<Source>>,
    /// What is set up once, at the top.
    pub header: Vec<Statement>,
    constants: FxHashMap<Value, Variable>,
}

impl Variables {
    /// One that is not declared yet.
    pub fn fresh(&mut self, ty: Type) -> Variable {
        self.types.push(ty);
        self.sources.push(self.source.clone());
        Variable(self.types.len() - 1)
    }

    /// Another of the same type and source.
    pub fn twin(&mut self, of: Variable) -> Variable {
        let twin = self.fresh(self.types[of.0]);
        self.sources[twin.0] = self.sources[of.0].clone();
        twin
    }

    /// One that is declared at the end of `body`.
    pub fn emit(&mut self, body: &mut Vec<Statement>, ty: Type, value: Expression) -> Variable {
        let variable = self.fresh(ty);
        body.push(Statement::Let(variable, value));
        variable
    }

    /// One that is declared at the top.
    pub fn declare(&mut self, ty: Type, value: Expression) -> Variable {
        let variable = self.fresh(ty);
        self.header.push(Statement::Let(variable, value));
        variable
    }

    pub fn constant(&mut self, value: Value) -> Variable {
        self.constants.get(&value).copied().unwrap_or_else(|| {
            let variable = self.declare(value.ty, Expression::Constant(value));
            self.constants.insert(value, variable);
            variable
        })
    }
}
