//! Tests of the DSL and of formulas, through the public interface.

mod calculus;
mod formula_errors;
mod formula_properties;
mod formula_trees;
mod harness;
mod operations;
mod tracing;
