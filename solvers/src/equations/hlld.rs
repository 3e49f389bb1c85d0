//! The HLLD flux of ideal MHD: T. Miyoshi and K. Kusano, J. Comput. Phys. 208, 2005.
//!
//! Between its five waves the flux is that of the state there. So the state at the face is chosen first, and only one
//! flux is ever formed.

use std::array::from_fn;

use patchflux_dsl::{Condition, Real};

use super::dot;
use crate::schemes::{larger, smaller};

/// A primitive state.
#[derive(Clone, Copy)]
pub(super) struct Plasma<R> {
    pub gamma: R,
    pub density: R,
    pub velocity: [R; 3],
    pub pressure: R,
    pub field: [R; 3],
}

impl<R: Real> Plasma<R> {
    pub fn energy(&self) -> R {
        let rest = self.pressure.mul_add(1.0 / (self.gamma - 1.0), 0.5 * dot(&self.field, &self.field));
        (0.5 * self.density).mul_add(dot(&self.velocity, &self.velocity), rest)
    }

    /// The pressure of the gas and of the field across `axis`.
    fn pushing(&self, axis: usize) -> R {
        self.pressure + 0.5 * dot_across(self.field, self.field, axis)
    }

    /// The force on a face across `axis`, along that axis.
    pub fn normal_stress(&self, axis: usize) -> R {
        self.pushing(axis) - 0.5 * (self.field[axis] * self.field[axis])
    }

    /// The square of the field, from the part that [`flux`] along `axis` needs anyway.
    pub fn strength_from(&self, axis: usize) -> R {
        dot_across(self.field, self.field, axis) + self.field[axis] * self.field[axis]
    }

    /// The larger of the squares of the sound and the Alfvén speed, if the field's square is `strength`.
    pub fn cleaning_in(&self, strength: R) -> R {
        larger(self.gamma * self.pressure, strength) * (1.0 / self.density)
    }

    /// A bound on the square of the fast speed that needs no root. It is exact across the field, and lies above the
    /// Alfvén speed even where the fast speed meets that, which keeps HLLD's waves apart. The speed is at most 22% high.
    pub fn fast_squared(&self, axis: usize) -> R {
        self.fast_squared_in(dot(&self.field, &self.field), axis)
    }

    /// The same if the field's square is `strength`.
    pub fn fast_squared_in(&self, strength: R, axis: usize) -> R {
        let sound = self.gamma * self.pressure;
        let sum = sound + strength;
        (sum - sound * (self.field[axis] * self.field[axis] / sum)) * (1.0 / self.density)
    }

    pub fn flux(&self, energy: R, normal_stress: R, axis: usize) -> [R; 8] {
        let Self { density, velocity, field, .. } = *self;
        let (speed, normal) = (velocity[axis], field[axis]);
        let mass = density * speed;
        let mut stress: [R; 3] = from_fn(|other| mass.mul_add(velocity[other], -(normal * field[other])));
        stress[axis] = mass.mul_add(speed, normal_stress);
        let work = (energy + normal_stress).mul_add(speed, -(normal * dot_across(velocity, field, axis)));
        let induction: [R; 3] = from_fn(|other| speed * field[other] - normal * velocity[other]);
        [mass, stress[0], stress[1], stress[2], work, induction[0], induction[1], induction[2]]
    }

    /// This state where `mask` holds, and `other` elsewhere.
    fn or(&self, other: &Self, mask: R::Mask) -> Self {
        let pick = |own: R, other: R| -> R { mask.select(own, other) };
        Self {
            gamma: self.gamma,
            density: pick(self.density, other.density),
            velocity: from_fn(|axis| pick(self.velocity[axis], other.velocity[axis])),
            pressure: pick(self.pressure, other.pressure),
            field: from_fn(|axis| pick(self.field[axis], other.field[axis])),
        }
    }
}

/// The scalar product of two vectors' parts across `axis`.
fn dot_across<R: Real>(a: [R; 3], b: [R; 3], axis: usize) -> R {
    let [a, b] = [a, b].map(|vector| [vector[(axis + 1) % 3], vector[(axis + 2) % 3]]);
    dot(&a, &b)
}

/// The flux between two `sides` that share the `normal` field, and whose waves are no faster than `fast`.
pub(super) fn flux<R: Real>(mut sides: [Plasma<R>; 2], normal: R, fast: R, axis: usize) -> [R; 8] {
    let across = [(axis + 1) % 3, (axis + 2) % 3];
    // The normal field's pressure is the same on both sides. Without it, the contact need not wait for `normal`.
    let speed = sides.map(|side| side.velocity[axis]);
    let pushing = sides.map(|side| side.pushing(axis));
    // In a supersonic flow one outer wave is put on the face, where the flux behind it is that in front of it.
    let outer = [smaller(speed[0], speed[1]) - fast, larger(speed[0], speed[1]) + fast];
    let outer = [smaller(outer[0], R::from(0.0)), larger(outer[1], R::from(0.0))];

    // Across each outer wave, that pressure is `offset + swallowed * contact`.
    let swallowed: [R; 2] = from_fn(|side| sides[side].density * (outer[side] - speed[side]));
    let offset: [R; 2] = from_fn(|side| pushing[side] - swallowed[side] * speed[side]);
    let (rise, run) = (offset[0] - offset[1], swallowed[1] - swallowed[0]);
    let (contact, closeness) = (rise / run, outer.map(|wave| run / (wave * run - rise)));
    let (gap, tension) = (outer.map(|wave| wave - contact), normal * normal);
    sides.iter_mut().for_each(|side| side.field[axis] = normal);
    let star: [Plasma<R>; 2] = from_fn(|side| {
        let (mut star, inertia) = (sides[side], swallowed[side] * gap[side] - tension);
        // Without inertia to spare, the outer wave has met the Alfvén wave, and nothing jumps across it.
        let has_inertia = inertia.gt(1e-6 * tension);
        let squeeze: R = has_inertia.select((contact - speed[side]) / inertia, 0.0);
        for other in across {
            star.velocity[other] -= star.field[other] * (normal * squeeze);
            star.field[other] += star.field[other] * (swallowed[side] * squeeze);
        }
        star.density = swallowed[side] * closeness[side];
        star
    });

    let is_left = offset[0].ge(offset[1]);
    let upwind = |values: [R; 2]| -> R { is_left.select(values[0], values[1]) };
    let (own, mut middle) = (sides[0].or(&sides[1], is_left), star[0].or(&star[1], is_left));
    middle.velocity[axis] = contact;
    let (own_speed, own_pushing) = (own.velocity[axis], upwind(pushing));
    let (own_stress, lead) = (own_pushing - 0.5 * tension, upwind(outer) - own_speed);
    let rest = own.pressure.mul_add(1.0 / (own.gamma - 1.0) - 1.0, own_pushing + 0.5 * tension);
    let swallowed_energy = lead.mul_add(rest, 0.5 * upwind(swallowed) * dot(&own.velocity, &own.velocity));
    let stress = own_stress + upwind(swallowed) * (contact - own_speed);
    let alignment = dot_across(middle.velocity, middle.field, axis);
    let work = (-own_stress).mul_add(own_speed, stress.mul_add(contact, swallowed_energy));
    let energy = normal.mul_add(dot_across(own.velocity, own.field, axis) - alignment, work) * upwind(closeness);

    // Between the two Alfvén waves. The roots have the normal field's sign.
    let sign: R = normal.lt(0.0).select(-1.0, 1.0);
    let root = star.map(|star| sign * star.density.sqrt());
    let (scale, is_inside) = (1.0 / (root[0] + root[1]), (middle.density * contact * contact).lt(tension));
    for other in across {
        let (velocity, field) = (star.map(|star| star.velocity[other]), star.map(|star| star.field[other]));
        let inner_velocity = root[0] * velocity[0] + root[1] * velocity[1] + (field[1] - field[0]);
        let inner_field = root[0] * field[1] + root[1] * field[0] + root[0] * root[1] * (velocity[1] - velocity[0]);
        middle.velocity[other] = is_inside.select(inner_velocity * scale, middle.velocity[other]);
        middle.field[other] = is_inside.select(inner_field * scale, middle.field[other]);
    }
    let turned = alignment - dot_across(middle.velocity, middle.field, axis);
    middle.field[axis] = normal;
    middle.flux(upwind([-root[0], root[1]]).mul_add(turned, energy), stress, axis)
}
