//! Neighbouring patches of a level, joined into larger boxes.

use patchflux_sdfg::graph::Record;

use super::Cover;
use super::tree::{Span, cells_in, span_of};

/// A box that some patches fill.
pub(crate) struct Joined {
    pub span: Span,
    /// Those of them that this rank holds.
    pub own: Vec<Record>,
}

impl Cover {
    /// Boxes that hold each patch once, and have at `most` so many cells unless they are one patch. They are the same on
    /// any number of ranks.
    pub fn joined(&self, most: usize) -> Vec<Joined> {
        let alone = |(_, home, patch)| Joined {
            span: span_of(&patch),
            own: Vec::from_iter(self.is_own(home).then_some(patch)),
        };
        let mut boxes: Vec<Joined> = self.all().map(alone).collect();
        for axis in 0..self.mesh.dimensions() {
            let section = |mut span: Span| {
                (span[0][axis], span[1][axis]) = (0, 0);
                span
            };
            boxes.sort_by_key(|joined| (section(joined.span), joined.span[0][axis]));
            boxes.dedup_by(|next, last| {
                let joins = section(next.span) == section(last.span)
                    && next.span[0][axis] == last.span[1][axis]
                    && cells_in(next.span) + cells_in(last.span) <= most;
                if joins {
                    last.span[1] = next.span[1];
                    last.own.append(&mut next.own);
                }
                joins
            });
        }
        boxes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Mesh;

    #[test]
    fn boxes_hold_each_patch_once_and_keep_to_their_size() {
        let mesh = Mesh::new(&[0.0; 3], &[1.0; 3], &[22, 13, 9]).unwrap().with_patch(&[4; 3]).unwrap();
        let (whole, mut random) = (Cover::whole(&mesh, [0, 1]), fastrand::Rng::with_seed(1));
        assert_eq!(whole.joined(usize::MAX).len(), 1);
        for most in [1, 200, 1000, usize::MAX] {
            let cover = whole.followed_by(whole.places.iter().copied().filter(|_| random.u8(..8) > 0).collect());
            let boxes = cover.joined(most);
            assert_eq!(boxes.iter().map(|joined| joined.own.len()).sum::<usize>(), cover.places.len());
            for Joined { span, own } in boxes {
                let is_inside = |[lower, upper]: Span| (0..3).all(|n| span[0][n] <= lower[n] && upper[n] <= span[1][n]);
                assert!(own.iter().map(span_of).all(is_inside) && (own.len() == 1 || cells_in(span) <= most));
                assert_eq!(own.iter().map(Record::cells).sum::<usize>(), cells_in(span));
            }
        }
    }
}
