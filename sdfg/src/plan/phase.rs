//! The calls that threads make side by side, and how they are shared out.

use super::Call;
use crate::graph::Record;

/// An edge moves by about this part of a share or more, however many calls that is.
const FINEST_STEPS: usize = 128;

/// Lists of calls that need nothing from each other.
#[derive(Clone, Debug)]
pub struct Phase {
    calls: Vec<Call>,
    /// Where each share starts, and where the last ends.
    edges: Vec<usize>,
    /// If the edges may move: for each, how much longer the share before it has lately taken than the one after.
    strain: Option<Vec<f64>>,
    /// The calls that an edge may move to, in order.
    cuts: Vec<usize>,
}

impl Phase {
    /// Shares whose calls must stay together.
    pub(super) fn rigid(shares: Vec<Vec<Call>>) -> Self {
        let ends = shares.iter().scan(0, |end, share| {
            *end += share.len();
            Some(*end)
        });
        let edges = [0].into_iter().chain(ends).collect();
        let joined = |mut calls: Vec<Call>, share: Vec<Call>| {
            calls.extend(share);
            calls
        };
        Self { edges, calls: shares.into_iter().reduce(joined).unwrap_or_default(), strain: None, cuts: Vec::new() }
    }

    /// Shares that lie between `edges`, and may be cut anew before any call of the first work.
    pub(super) fn elastic(calls: Vec<Call>, edges: Vec<usize>) -> Self {
        let shares = edges.len() - 1;
        if shares == 1 {
            return Self { calls, edges, strain: None, cuts: Vec::new() };
        }
        let spacing = (calls.len() / (FINEST_STEPS * shares)).max(1);
        let next = |from: usize| (from..calls.len()).find(|&call| calls[call].work == 0);
        let cuts = std::iter::successors(next(0), |cut| next(cut + spacing)).collect();
        Self { calls, edges, strain: Some(vec![0.0; shares]), cuts }
    }

    /// The number of shares.
    pub fn shares(&self) -> usize {
        self.edges.len() - 1
    }

    /// Visits one share's calls, in order.
    pub fn each_call(&self, share: usize, mut visit: impl FnMut(&Call)) {
        let calls = &self.calls[self.edges[share]..self.edges[share + 1]];
        // After an edge that may have moved, the scratch holds nothing for the first box or for its ghosts.
        let ghosts = calls.iter().skip(1).take_while(|call| self.is_elastic() && call.work != 0).count();
        let (fresh, others) = calls.split_at(calls.len().min(1 + ghosts));
        fresh.iter().for_each(|call| visit(&Call { record: Record { resume: 0, ..call.record }, ..*call }));
        others.iter().for_each(visit);
    }

    /// Whether [`Phase::balance`] can do anything.
    pub fn is_elastic(&self) -> bool {
        self.strain.is_some()
    }

    /// Moves work away from shares that keep taking more `seconds` than their neighbours. Cores differ in speed, by
    /// design or because they share parts with other programs.
    pub fn balance(&mut self, mut seconds: impl FnMut(usize) -> f64) {
        let Self { edges, strain: Some(strain), cuts, .. } = self else { return };
        for edge in 1..edges.len() - 1 {
            let cuts = |share: usize| {
                let later = &cuts[cuts.partition_point(|&cut| cut <= edges[share])..];
                &later[..later.partition_point(|&cut| cut < edges[share + 1])]
            };
            let (before, after) = (seconds(edge - 1), seconds(edge));
            let piece = (before + after) / (cuts(edge - 1).len() + cuts(edge).len() + 2) as f64;
            // One hiccup is not worth moving a piece to another core's cache.
            strain[edge] += 0.25 * ((before - after).clamp(-3.0 * piece, 3.0 * piece) - strain[edge]);
            let moved = match strain[edge] / piece {
                1.1.. => cuts(edge - 1).last(),
                ..-1.1 => cuts(edge).first(),
                _ => None,
            };
            if let Some(&moved) = moved {
                (edges[edge], strain[edge]) = (moved, 0.0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_come_to_match_their_cores_and_start_afresh() {
        let call = |work| Call { record: Record { resume: 1, ..Record::default() }, work, scratch: 0 };
        let mut phase = Phase::elastic([call(0), call(1)].repeat(90), vec![0, 60, 120, 180]);
        let calls = |phase: &Phase, share| {
            let mut calls = Vec::new();
            phase.each_call(share, |call| calls.push((call.work, call.record.resume)));
            calls
        };
        for _ in 0..200 {
            let seconds = [0, 1, 2].map(|share| calls(&phase, share).len() as f64 * [2.0, 1.0, 1.0][share]);
            phase.balance(|share| seconds[share]);
        }
        for (share, pieces) in [18, 36, 36].into_iter().enumerate() {
            assert!((calls(&phase, share).len() / 2).abs_diff(pieces) <= 1, "{:?}", phase.edges);
            assert_eq!(calls(&phase, share)[..4], [(0, 0), (1, 0), (0, 1), (1, 1)]);
        }
    }
}
