//! Frames, which a thread of their own writes while stepping goes on.

use std::io::Write;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender, channel, sync_channel};
use std::thread::JoinHandle;

use patchflux_dsl::Precision;

use super::divided::DividedFrame;
use super::pending::PendingFile;
use super::{Folder, Format, Frame, layout, npy, plot, table, vtk};
use crate::{Error, Mesh, Problem, Ranks, Simulation, Values};

/// The most that waits for the thread, however large a frame is.
const QUEUE_BYTES: usize = 256 << 20;

type Thread = JoinHandle<Result<(), Error>>;

enum Message {
    /// A frame's number, its time and whether it is the last. Its variables follow.
    Begin(usize, f64, bool),
    Variable(Values),
    /// Asks for an answer once all that came before is written and listed.
    Flush(SyncSender<()>),
}

/// What each frame holds.
#[derive(Clone)]
pub(super) struct Content {
    formats: Vec<Format>,
    pub variables: Vec<String>,
    precision: Precision,
    mesh: Mesh,
    /// The fields that show where the land is in maps. They go before a frame's variables.
    pub ground: Vec<String>,
    /// The running maxima and the arrival times.
    pub tracked: Vec<String>,
    /// Hands back the values that are written.
    spent: Sender<Values>,
}

/// The bed, the depth and, if a maximum tells how far the water has come, that.
fn ground(problem: &Problem, formats: &[Format]) -> Vec<String> {
    let has_shore =
        problem.method.water().is_some() && problem.mesh.dimensions() == 2 && formats.contains(&Format::Png);
    let greatest = ["h_max", "eta_max"].into_iter().find(|&name| problem.tracked_names().iter().any(|own| own == name));
    ["bed", "h"].into_iter().chain(greatest).filter(|_| has_shore).map(String::from).collect()
}

/// Takes a run's frames. A failure to write one shows in a later call.
pub(crate) struct FrameWriter {
    content: Content,
    /// Whether one variable is too large to wait in the queue.
    is_large: bool,
    spent: Receiver<Values>,
    /// The thread runs until a write fails or its queue is dropped.
    running: Option<(SyncSender<Message>, Thread)>,
    /// In its place, what the caller writes to if the mesh is refined or shared among ranks.
    direct: Option<(Folder, vtk::Series)>,
}

impl FrameWriter {
    /// A writer that goes on after the `earlier` frames.
    pub fn start(
        folder: &Folder,
        formats: Vec<Format>,
        variables: Vec<String>,
        simulation: &Simulation,
        earlier: &[Frame],
    ) -> Result<Self, Error> {
        let (problem, precision) = (simulation.solved_problem(), simulation.precision());
        let (mesh, ground) = (&problem.mesh, ground(problem, &formats));
        let room = QUEUE_BYTES / precision.real().bytes() / mesh.cell_count();
        let (queue, messages) = sync_channel(room.min(ground.len() + variables.len() + 1));
        let (back, spent) = channel();
        let content = Content {
            formats,
            variables,
            precision,
            mesh: mesh.clone(),
            ground,
            tracked: problem.tracked_names(),
            spent: back,
        };
        let (own, folder, series) =
            (content.clone(), folder.clone(), vtk::Series::of(folder, earlier, simulation.is_refined()));
        if simulation.is_divided() {
            return Ok(Self { content, is_large: false, spent, running: None, direct: Some((folder, series)) });
        }
        let thread =
            std::thread::Builder::new().name("output".into()).spawn(move || own.serve(&folder, series, &messages));
        let thread = thread.map_err(|cause| Error::Output(format!("cannot start the thread for output: {cause}")))?;
        Ok(Self { content, is_large: room == 0, spent, running: Some((queue, thread)), direct: None })
    }

    /// Hands over the present state as frame `number`, which may be the latest one again.
    pub fn write(&mut self, simulation: &mut Simulation, number: usize, is_last: bool) -> Result<(), Error> {
        if !self.content.formats.iter().any(|&format| self.content.wants(format, is_last)) {
            return Ok(());
        }
        if let Some((folder, series)) = &mut self.direct {
            return DividedFrame { content: &self.content, folder, number, is_last }.write(simulation, series);
        }
        self.send(Message::Begin(number, simulation.time(), is_last))?;
        for name in [&self.content.ground[..], &self.content.variables].concat() {
            self.send(Message::Variable(simulation.field_in(&name, self.spent.try_recv().ok())?))?;
            if self.is_large {
                self.flush()?;
            }
        }
        Ok(())
    }

    /// Waits for all that has been handed over.
    pub fn flush(&mut self) -> Result<(), Error> {
        let (done, answer) = sync_channel(1);
        self.send(Message::Flush(done))?;
        answer.recv().or_else(|_| self.finish())
    }

    /// Fails if a write has. All `ranks` call it now and then, which keeps the list of frames fresh.
    pub fn check(&mut self, ranks: &Ranks) -> Result<(), Error> {
        self.direct.iter_mut().try_for_each(|(folder, series)| ranks.agree(series.update(folder)))?;
        if self.running.as_ref().is_some_and(|(_, thread)| thread.is_finished()) { self.finish() } else { Ok(()) }
    }

    /// Writes what is left and lists every whole frame, however the run ended.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.direct.iter_mut().try_for_each(|(folder, series)| series.flush(folder))?;
        let Some((queue, thread)) = self.running.take() else { return Ok(()) };
        drop(queue);
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn send(&mut self, message: Message) -> Result<(), Error> {
        let is_sent = self.running.as_ref().is_some_and(|(queue, _)| queue.send(message).is_ok());
        if is_sent { Ok(()) } else { self.finish() }
    }
}

impl Content {
    pub fn wants(&self, format: Format, is_last: bool) -> bool {
        self.formats.contains(&format) && (is_last || format != Format::Npy)
    }

    fn serve(&self, folder: &Folder, mut series: vtk::Series, messages: &Receiver<Message>) -> Result<(), Error> {
        let mut variables = messages.iter().filter_map(|message| match message {
            Message::Variable(values) => Some(values),
            // The variable before is done with, which is all that is asked in the middle of a frame.
            Message::Flush(done) => done.send(()).ok().and(None),
            Message::Begin(..) => None,
        });
        let mut arrivals = std::iter::repeat_with(|| messages.recv_timeout(vtk::LISTING_GAP))
            .take_while(|arrival| !matches!(arrival, Err(RecvTimeoutError::Disconnected)));
        let outcome = arrivals.try_for_each(|arrival| match arrival {
            Ok(Message::Begin(number, time, is_last)) => {
                let Some(mut image) = self.write(folder, number, time, is_last, &mut variables)? else { return Ok(()) };
                image.append(|file| file.write_all(vtk::FOOTER)).and_then(|()| image.commit())?;
                series.add(number, time);
                series.update(folder)
            }
            Ok(Message::Flush(done)) => series.flush(folder).map(|()| done.send(()).unwrap_or(())),
            Ok(Message::Variable(_)) | Err(_) => series.update(folder),
        });
        outcome.and(series.flush(folder))
    }

    /// What the first of a frame's `variables` say of the land, in rows of this `width`.
    pub fn land(&self, width: usize, variables: &mut impl Iterator<Item = Values>) -> Option<plot::Land> {
        let mut fields = variables.take(self.ground.len()).map(Values::into_f64);
        let (bed, depth, mut greatest) = (fields.next()?, fields.next()?, fields.next());
        if self.ground.last()? == "eta_max" {
            greatest.iter_mut().flatten().zip(&bed).for_each(|(surface, bed)| *surface -= bed);
        }
        Some(plot::Land::new(width, bed, &depth, greatest.as_deref()))
    }

    /// Only CSV and the land need more than one variable in memory at a time. If the `variables` run out, the frame is dropped.
    fn write(
        &self,
        folder: &Folder,
        frame: usize,
        time: f64,
        is_last: bool,
        variables: &mut impl Iterator<Item = Values>,
    ) -> Result<Option<PendingFile>, Error> {
        let (mesh, wants) = (&self.mesh, |format| self.wants(format, is_last));
        let mut image = wants(Format::Vtk).then(|| folder.create(&layout::vtk(frame, false))).transpose()?;
        if let Some(image) = &mut image {
            image.append(|file| vtk::write_header(file, mesh, mesh.span(), &self.variables, self.precision))?;
        }
        let (land, view, mut columns) = (self.land(mesh.cells()[0], variables), plot::View::of(mesh), Vec::new());
        for name in &self.variables {
            let Some(values) = variables.next() else { return Ok(None) };
            if let Some(image) = &mut image {
                image.append(|file| vtk::write_values(file, &values))?;
            }
            if wants(Format::Npy) {
                folder.write(&layout::npy(name), |file| npy::write(file, mesh, &values))?;
            }
            if wants(Format::Png) {
                let shore = land.as_ref().map(|land| (land, self.tracked.contains(name)));
                folder.write(&layout::png(name, frame), |file| plot::write(file, &view, time, name, &values, shore))?;
            }
            if wants(Format::Csv) {
                columns.push(values);
            } else {
                self.spent.send(values).ok();
            }
        }
        if wants(Format::Csv) {
            folder.write(&layout::csv(frame), |file| table::write(file, mesh, time, &self.variables, &columns))?;
        }
        Ok(image)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::Layout;

    #[test]
    fn variables_that_are_too_large_to_queue_give_the_same_file() -> Result<(), Error> {
        let mut simulation =
            crate::case::load("sod".as_ref(), &[])?.problem.on(crate::BackendKind::Reference).build()?;
        let (formats, variables) = (vec![Format::Vtk], simulation.solved_problem().default_output_names());
        let mut written = |is_large| {
            let root = tempfile::tempdir().unwrap();
            let folder = Folder::claim(root.path(), false, &Layout::new(&formats, &variables)?)?;
            let mut writer = FrameWriter::start(&folder, formats.clone(), variables.clone(), &simulation, &[])?;
            writer.is_large = is_large;
            writer.write(&mut simulation, 0, false)?;
            writer.flush()?;
            Ok::<_, Error>(
                [layout::vtk(0, false), layout::SERIES.into()]
                    .map(|name| std::fs::read(root.path().join(name)).unwrap()),
            )
        };
        assert!(written(true)? == written(false)?);
        Ok(())
    }
}
