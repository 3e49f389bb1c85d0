//! The one stage of a stencil's step, and the stores that let it copy nothing.
//!
//! A field that only takes another's old value follows it by taking its buffer. A new value is written over the last
//! field of such a chain, unless that is read at other cells, and then to a spare store.

use patchflux_dsl::tree::Node;
use patchflux_dsl::{Centring, Condition, Expr, MAX_DIMENSIONS, Precision, Program, Real};

use super::{Books, Flexibility, Forcing, Held, Recipe, Rims, Store, rims};
use crate::cell::{Cell, STEP, complete};
use crate::equations::{State, Stencil};
use crate::sides::Outflows;
use crate::{Boundary, Error, Problem};

/// How the update uses the fields.
struct Uses {
    /// For each field, whether it is read at other cells.
    shifted: Vec<bool>,
    /// For each field, the one whose next value is just its old one.
    copied_by: Vec<Option<usize>>,
    /// For each axis, whether it lies between two walls and has no more cells than the update reads.
    is_thin: [bool; MAX_DIMENSIONS],
}

/// The fields' next values.
///
/// Ghosts mirror whole cells, but a staggered field lies on the wall itself. So beyond it the ghost one cell down
/// holds the right value, and on it an odd field is zero. Along an axis that `is_thin`, the update reads so far that
/// it meets each wall's image in the other.
fn updated(stencil: &Stencil, cell: &Cell, old: &[Expr], is_thin: [bool; MAX_DIMENSIONS]) -> Vec<Expr> {
    let mirrored = |(field, &value): (usize, &Expr)| {
        let sides = (0..cell.dimensions()).flat_map(|axis| [(axis, 0), (axis, 1)]);
        let walls = sides.filter(|&(axis, side)| {
            stencil.staggered_axes[field] >> axis & 1 == 1
                && matches!(cell.problem().boundaries[axis][side], Boundary::Wall)
        });
        walls.fold(value, |value, (axis, side)| {
            let [index, cells] = cell.count(axis);
            let index = if is_thin[axis] { index - 2.0 * cells * (index / (2.0 * cells)).floor() } else { index };
            let (is_beyond, is_on) = [(index.lt(0.0), index.equals(0.0)), (index.gt(cells), index.equals(cells))][side];
            let inside = if stencil.odd_axes[field] >> axis & 1 == 1 { is_on.select(0.0, value) } else { value };
            is_beyond.select(value.at(axis, -1), inside)
        })
    };
    complete("update", (stencil.update)(cell, &old.iter().enumerate().map(mirrored).collect::<Vec<_>>()), old.len())
}

fn uses(problem: &Problem, stencil: &Stencil) -> Result<Uses, Error> {
    let count = stencil.fields.len();
    let program = Program::trace_in(problem.mesh.dimensions(), "uses", |trace| {
        let old = trace.inputs("old", count, Centring::Cell);
        let new = updated(stencil, &Cell::new(problem, trace), &old, Default::default());
        trace.outputs("new", &new, Centring::Cell);
    })?;
    let shifted: Vec<bool> = program.field_footprints()[0].iter().map(|footprint| !footprint.is_pointwise()).collect();
    let mut copied_by = vec![None; count];
    for (field, new) in program.arrays.iter().flat_map(|array| array.values.iter().flatten()).enumerate() {
        // A field with ghosts of its own cannot take over another's.
        if let (&Node::Field { array: 0, component }, false) = (&program.tree[*new], shifted[field]) {
            copied_by[component] = copied_by[component].or(Some(field));
        }
    }
    let is_thin = std::array::from_fn(|axis| {
        matches!(problem.boundaries[axis], [Boundary::Wall, Boundary::Wall])
            && problem.mesh.cells().get(axis).is_some_and(|&cells| cells <= program.ghost_width()[axis])
    });
    Ok(Uses { shifted, copied_by, is_thin })
}

pub(super) fn recipe(
    problem: &Problem,
    stencil: &Stencil,
    adapts: bool,
    precision: Precision,
) -> Result<Recipe, Error> {
    let Uses { shifted, copied_by, is_thin } = uses(problem, stencil)?;
    let count = stencil.fields.len();
    let computed = (0..count).filter(|field| !copied_by.contains(&Some(*field)));
    let chains = computed.map(|head| std::iter::successors(Some(head), |&field| copied_by[field]).collect::<Vec<_>>());
    let chains: Vec<Vec<usize>> = chains.filter(|chain| chain.len() > 1).collect();

    // Each lineage is a list of stores, the newest first. The fields outside the chains share two, and so two pointers.
    let mut lineages: Vec<Vec<Vec<usize>>> =
        chains.iter().map(|chain| chain.iter().map(|&f| vec![f]).collect()).collect();
    let (spread, local): (Vec<usize>, Vec<usize>) =
        (0..count).filter(|field| !chains.iter().any(|chain| chain.contains(field))).partition(|&field| shifted[field]);
    lineages.extend([spread, local].into_iter().filter(|fields| !fields.is_empty()).map(|fields| vec![fields]));

    let store = |name: String, variables: &Vec<usize>| Store { name, variables: variables.clone(), primitive: false };
    let mut stores: Vec<Store> =
        lineages.concat().iter().enumerate().map(|(n, fields)| store(format!("state{n}"), fields)).collect();
    let state_stores = stores.len();
    let mut rotation: Vec<usize> = (0..state_stores).map(|store| store.saturating_sub(1)).collect();
    // For each lineage, its newest store, and the store that its next value is written to.
    let mut targets = Vec::new();
    let mut newest = 0;
    for lineage in &lineages {
        let mut target = newest + lineage.len() - 1;
        if shifted[stores[target].variables[0]] {
            rotation.push(target);
            target = stores.len();
            stores.push(store(format!("next{newest}"), &stores[newest].variables));
        }
        rotation[newest] = target;
        targets.push((newest, target));
        newest += lineage.len();
    }

    let old_fields = |cell: &Cell| {
        let held: Vec<Vec<Expr>> = stores[..state_stores].iter().map(|store| store.read(cell.trace())).collect();
        let mut old: Vec<_> =
            stores.iter().zip(&held).flat_map(|(store, values)| store.variables.iter().zip(values)).collect();
        old.sort_by_key(|(field, _)| **field);
        (old.iter().map(|(_, value)| **value).collect::<Vec<_>>(), held)
    };
    let probed = rims::Probed::new(problem, |cell| updated(stencil, cell, &old_fields(cell).0, is_thin))?;
    let bulk = probed.bulk(&problem.mesh, precision);
    let traced = |name: &str, outflows: Outflows| {
        Program::trace_in(problem.mesh.dimensions(), name, |trace| {
            let cell = Cell::new(problem, trace);
            let (old, held) = old_fields(&cell);
            let new = updated(stencil, &cell.feeling(outflows), &old, is_thin);
            problem.track(&cell, &State::of_fields(old));
            let values = |store: &Store| store.variables.iter().map(|&field| new[field]).collect::<Vec<_>>();
            let written: Vec<_> =
                targets.iter().map(|&(newest, _)| (&stores[newest], values(&stores[newest]))).collect();
            let (in_place, spare): (Vec<_>, Vec<_>) =
                targets.iter().zip(&written).partition(|((_, target), _)| *target < state_stores);
            for (&(_, target), (_, values)) in in_place {
                held[target].iter().zip(values).for_each(|(&old, &new)| trace.overwrite(old, new));
            }
            // Several patches are taken whole, so the old values in their rims must outlast this program.
            if let (Some(bulk), Outflows::Across(0), 2..) = (bulk, outflows, problem.mesh.patch_count()) {
                trace.write_only_where(rims::is_within(&cell, bulk));
            }
            spare.into_iter().for_each(|(&(_, target), (_, values))| stores[target].write(trace, values));
            Held::stored(&cell, &written).watch(&cell, adapts);
        })
    };
    let program = traced("update", if bulk.is_some() { Outflows::Across(0) } else { Outflows::All })?;
    let part = |(axes, spans)| Ok::<_, Error>((traced(&format!("rim{axes}"), Outflows::Across(axes))?, spans));
    let parts = bulk.into_iter().flat_map(|bulk| rims::around(&problem.mesh, bulk));
    let parts: Vec<_> = parts.map(part).collect::<Result<_, _>>()?;
    let reads_step = parts.iter().map(|(own, _)| own).chain([&program]).any(|own| own.reads_scalar(STEP));
    let coefficients = Program::trace_in(problem.mesh.dimensions(), "coefficients", |trace| {
        let held = Held::coefficients(&Cell::without_coefficients(problem, trace).with_rasters());
        trace.outputs("coefficients", &held.values().collect::<Vec<_>>(), Centring::Cell);
    })?;
    let flexibility = match (reads_step, coefficients.reads_scalar(STEP)) {
        (false, false) => Flexibility::Rigid,
        (true, false) if chains.is_empty() => Flexibility::Any,
        _ => Flexibility::Uniform,
    };
    if adapts && flexibility != Flexibility::Any {
        return Err(problem.refusal("time.cfl", "this update needs steps that are all of one size; set `dt`"));
    }
    Ok(Recipe {
        stores,
        state_stores,
        stages: vec![(program, 1.0)],
        rims: bulk.map(|bulk| Rims { bulk, overhang: probed.overhang(&problem.mesh), parts }),
        rotation,
        guards_input: false,
        flexibility,
        control: Default::default(),
        forcing: Forcing::default(),
        retries: None,
        books: Books::default(),
        tolls: Default::default(),
    })
}
