//! The copies between ranks that go with one pass, as one message for each neighbour.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use patchflux_sdfg::Error;
use patchflux_sdfg::graph::Record;
use patchflux_sdfg::runtime::Buffer;

use super::runs::for_runs;
use crate::mesh::Remote;
use crate::ranks::Message;

/// What a job that copies from its first store to its last has to do with other ranks.
#[derive(Clone, Default)]
pub(super) struct Cargo {
    pub remote: Arc<Remote>,
    pub fields: Range<usize>,
    /// For each of those, the axes whose mirror images negate it, unless there are none.
    pub odd_axes: Vec<u8>,
}

pub(super) struct Parcels {
    /// Each with the buffers that it comes from and goes to.
    cargoes: Vec<(Cargo, [Arc<dyn Buffer>; 2])>,
    pub sent: Vec<Message>,
    pub received: Vec<Message>,
}

impl Parcels {
    /// There are none if this rank neither sends nor receives.
    pub fn of(cargoes: Vec<(Cargo, [Arc<dyn Buffer>; 2])>) -> Option<Self> {
        let messages = |side: fn(&Remote) -> &BTreeMap<usize, Vec<Record>>| -> Vec<Message> {
            let mut sizes = BTreeMap::new();
            for (Cargo { remote, fields, .. }, [buffer, _]) in &cargoes {
                for (&rank, boxes) in side(remote) {
                    let cells: usize = boxes.iter().map(Record::cells).sum();
                    *sizes.entry(rank).or_insert(0) += cells * fields.len() * buffer.layout().ty().bytes();
                }
            }
            sizes.into_iter().map(|(rank, size)| (rank, vec![0; size])).collect()
        };
        let (sent, received) = (messages(|remote| &remote.sent), messages(|remote| &remote.received));
        (sent.len() + received.len() > 0).then_some(Self { cargoes, sent, received })
    }

    /// The patches that something is sent from.
    pub fn sources(&self) -> impl Iterator<Item = i32> {
        self.cargoes.iter().flat_map(|(cargo, _)| cargo.remote.sent.values().flatten()).map(|record| record.source)
    }

    pub fn pack(&mut self) -> Result<(), Error> {
        for (rank, message) in &mut self.sent {
            message.clear();
            for (Cargo { remote, fields, .. }, [buffer, _]) in &self.cargoes {
                let Some(boxes) = remote.sent.get(rank) else { continue };
                buffer.read(&mut |bytes| {
                    for record in boxes {
                        let first =
                            (record.source, std::array::from_fn(|axis| record.lower[axis] + record.shift[axis]));
                        for_runs(buffer.layout(), first, record, fields.clone(), |_, row| message.extend(&bytes[row]));
                    }
                })?;
            }
        }
        Ok(())
    }

    pub fn unpack(&self) -> Result<(), Error> {
        let mut unread: Vec<&[u8]> = self.received.iter().map(|(_, message)| &message[..]).collect();
        for (Cargo { remote, fields, odd_axes }, [_, buffer]) in &self.cargoes {
            if remote.received.is_empty() {
                continue;
            }
            let size = buffer.layout().ty().bytes();
            let sign = if cfg!(target_endian = "little") { size - 1 } else { 0 };
            buffer.access(&mut |bytes| {
                for ((rank, _), unread) in self.received.iter().zip(&mut unread) {
                    for record in remote.received.get(rank).into_iter().flatten() {
                        for_runs(
                            buffer.layout(),
                            (record.patch, record.lower),
                            record,
                            fields.clone(),
                            |field, row| {
                                let (row, axes) = (&mut bytes[row], odd_axes.get(field).copied().unwrap_or(0));
                                row.copy_from_slice(unread.split_off(..row.len()).expect("both ends count alike"));
                                if (i32::from(axes) & record.flips).count_ones() % 2 == 1 {
                                    row.chunks_mut(size).for_each(|value| value[sign] ^= 0x80);
                                }
                            },
                        );
                    }
                }
            })?;
        }
        Ok(())
    }
}
