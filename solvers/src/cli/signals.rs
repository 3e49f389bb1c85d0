//! The signals that would end a run in the middle of a step or a file.

use std::ffi::c_int;

use signal_hook::consts;

use crate::Error;
use crate::run::Stop;

/// Makes Ctrl-C and SIGTERM ask for `stop`, and SIGUSR1, which `mpirun` passes on without killing its ranks.
pub(super) fn stop_on_signals(stop: &Stop) -> Result<(), Error> {
    #[cfg(unix)]
    catch(consts::SIGUSR1, stop)?;
    catch(consts::SIGINT, stop).and(catch(consts::SIGTERM, stop))
}

/// Makes a write beyond `ulimit -f` fail as it would on a full disk.
pub(super) fn survive_file_limit() -> Result<(), Error> {
    #[cfg(unix)]
    catch(consts::SIGXFSZ, &Stop::default())?;
    Ok(())
}

fn catch(signal: c_int, stop: &Stop) -> Result<(), Error> {
    let caught = signal_hook::flag::register(signal, stop.0.clone());
    caught.map(drop).map_err(|cause| Error::Output(format!("cannot catch the signal {signal}: {cause}")))
}
