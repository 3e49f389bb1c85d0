//! How running maxima and arrival times pass between levels. NaN stands for none.
//!
//! Each level has a bed of its own, so what passes of water is its highest surface, and only land below that is flooded.

use patchflux_dsl::{Condition, Expr, Real};

use super::family::{Children, Family};
use super::larger;
use crate::Cell;
use crate::equations::{bed, film};

const DEEPEST: &str = "h_max";
const HIGHEST: &str = "eta_max";

/// The larger of two values, or else the smaller.
fn best(takes_least: bool) -> impl Fn(Expr, Expr) -> Expr {
    move |a, b| (a.differs(a) | if takes_least { b.lt(a) } else { b.gt(a) }).select(b, a)
}

/// The surface of water of this `depth`, if there is any.
fn surface(cell: &Cell, depth: Expr) -> Expr {
    depth.gt(film(cell)).select(depth + bed(cell), f64::NAN)
}

/// The highest surface that the `tracked` fields with these `names` tell of, or `otherwise` if that is higher.
fn highest(cell: &Cell, names: &[String], tracked: &[Expr], otherwise: Expr) -> Expr {
    let told = names.iter().zip(tracked).filter_map(|(name, &value)| match name.as_str() {
        DEEPEST => Some(surface(cell, value)),
        HIGHEST => Some(surface(cell, value - bed(cell))),
        _ => None,
    });
    told.fold(otherwise, best(false))
}

/// The field `name` under that `highest` surface, if it follows from that.
fn under(cell: &Cell, name: &str, highest: Expr) -> Option<Expr> {
    let top = highest.differs(highest).select(bed(cell), larger(highest, bed(cell)));
    match name {
        _ if !cell.problem().has_bed() => None,
        DEEPEST => Some(top - bed(cell)),
        HIGHEST => Some(top),
        _ => None,
    }
}

impl Family<'_> {
    /// The parent's tracked fields with these `names`, from its `children`'s.
    pub fn pooled(&self, names: &[String], children: &Children) -> Vec<Expr> {
        let of_child = |known, (cell, tracked): (&Cell, &Vec<Expr>)| highest(cell, names, tracked, known);
        let highest = self.children.iter().zip(children).fold(f64::NAN.into(), of_child);
        let pooled = |(field, name): (usize, &String)| {
            let all = children.iter().map(|own| own[field]).reduce(best(name.ends_with("_arrival")));
            under(&self.parent, name, highest).or(all)
        };
        names.iter().enumerate().filter_map(pooled).collect()
    }

    /// The children's, from those of the parent and from its `state`.
    pub fn inherited(&self, names: &[String], tracked: &[Expr], state: &[Expr]) -> Children {
        if !self.parent.problem().has_bed() {
            return self.each(|_| tracked.into());
        }
        let highest = highest(&self.parent, names, tracked, surface(&self.parent, state[0]));
        let inherited = |cell: &Cell| {
            let value = |(name, &own): (&String, &Expr)| {
                under(cell, name, highest).unwrap_or(highest.le(bed(cell) + film(cell)).select(f64::NAN, own))
            };
            names.iter().zip(tracked).map(value).collect()
        };
        self.children.iter().map(inherited).collect()
    }
}
