//! The command that runs an MLIR function.

use serde_json::{Value, json};

use super::arguments::MlirArguments;
use super::commands::Reply;
use crate::digits::brief;
use crate::output::Layout;
use crate::{Error, backends, mlir};

pub(super) fn run(arguments: MlirArguments) -> Result<Reply, Error> {
    let MlirArguments { file, input, function, runner, folder } = arguments;
    let function = mlir::load(&file, function.as_deref())?;
    let inputs = input.iter().map(|path| mlir::read_npy(path)).collect::<Result<Vec<_>, _>>()?;
    function.check_inputs(&inputs, &input.iter().map(|path| path.display().to_string()).collect::<Vec<_>>())?;
    let names: Vec<String> = (0..function.result_types().len()).map(|number| format!("{number}.npy")).collect();
    let (layout, destination) = (Layout::of_files(&names), folder.destination(function.name()));
    // A folder that is refused must not cost the run, nor a run that fails the results that it was to replace.
    destination.check(&layout)?;

    let backend = backends::start(&runner.options_to_run())?;
    let outcome = function.run(&inputs, &*backend)?;
    let folder = destination.claim(&layout)?;
    let (mut text, mut results) = (String::new(), Vec::<Value>::new());
    for (name, array) in names.iter().zip(&outcome.results) {
        folder.write(name, |file| mlir::write_npy(file, array))?;
        text += &format!("{}  {array}\n", folder.path().join(name).display());
        results.push(json!({ "file": name, "type": array.element().to_string(), "shape": array.shape() }));
    }
    let json = json!({
        "function": function.name(),
        "folder": folder.path().display().to_string(),
        "results": results,
        "backend": backend.name(),
        "threads": backend.threads(),
        "kernels": outcome.graphs.len(),
        "counts": outcome.counts,
        "compile_seconds": outcome.compile_seconds,
        "kernel_seconds": outcome.kernel_seconds,
    });
    folder.write_summary(json.clone(), None)?;
    let [compiling, running] =
        [outcome.compile_seconds, outcome.kernel_seconds].map(|s| brief((s * 1e4).round() / 1e4));
    text += &format!("`@{}` on {}: {compiling} s to compile, {running} s in kernels", function.name(), backend.name());
    Ok(Reply { text, json })
}
