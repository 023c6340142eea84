//! The `quillon` program.

mod arguments;
mod files;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use arguments::{Command, Emit, FileType};
use quillon::ir::ReadOptions;
use quillon::{Bodies, Error, ErrorKind, OptLevel, Pipeline, Session, catch_panic};

const BAD_INPUT: u8 = 1;
const BAD_USAGE: u8 = 2;
const INTERNAL_ERROR: u8 = 70;

fn main() -> ExitCode {
    let command = Command::from_process();
    if std::env::var_os("RUST_BACKTRACE").is_none_or(|value| value == "0") {
        std::panic::set_hook(Box::new(|panic| {
            panic
                .location()
                .into_iter()
                .for_each(|place| tell(&format!("note: Quillon failed at {place}\n")));
        }));
    }
    match run(&command) {
        Ok(()) => ExitCode::SUCCESS,
        Err((code, message)) => {
            tell(&format!("{message}\n"));
            ExitCode::from(code)
        }
    }
}

/// Writes to standard error. If that is closed, there is nowhere left to complain.
fn tell(text: &str) {
    _ = std::io::stderr().write_all(text.as_bytes());
}

/// Does what a command says, or gives the exit code and the message.
fn run(command: &Command) -> Result<(), (u8, String)> {
    let common = command.common();
    let name = if files::is_standard_stream(&common.input) {
        "<stdin>".into()
    } else {
        common.input.to_string_lossy()
    };
    let source = files::read(&common.input)
        .map_err(|error| (BAD_INPUT, format!("error: cannot read {name}: {error}")))?;
    let session = Session::new(command.options());
    let produced = catch_panic(|| "outside any function".into(), || produce(command, &session, &source));
    let written = match &produced {
        Ok(Some((path, bytes))) => (session.timer().time("write", || files::write(path, bytes)))
            .map_err(|error| (BAD_INPUT, format!("error: cannot write {}: {error}", path.display()))),
        Ok(None) => Ok(()),
        Err(error) => {
            let code = match error.kind {
                ErrorKind::Input => BAD_INPUT,
                ErrorKind::Usage => BAD_USAGE,
                ErrorKind::Internal => INTERNAL_ERROR,
            };
            Err((code, error.render(&name, &source)))
        }
    };
    tell(&session.report().render());
    written
}

/// The path and the contents of the file that a command writes, if any.
fn produce<'a>(
    command: &'a Command,
    session: &Session,
    source: &[u8],
) -> Result<Option<(&'a Path, Vec<u8>)>, Error> {
    Ok(Some(match command {
        Command::Opt(opt) => {
            let pipeline = opt.passes.clone().or(opt.level.map(Pipeline::standard)).unwrap_or_default();
            // A list of passes does just what it names; a level also drops what nothing needs.
            let bodies = opt.level.map_or(Bodies::All, bodies_at);
            let module = optimised(session, source, bodies, &pipeline)?;
            if opt.disable_output {
                return Ok(None);
            }
            (&opt.output, session.print(&module))
        }
        Command::Compile(compile) if compile.emit == Emit::Ir => {
            let module =
                optimised(session, source, bodies_at(compile.level), &Pipeline::standard(compile.level))?;
            (&compile.output, session.print(&module))
        }
        Command::Compile(compile) => {
            let options = compile.codegen.options(compile.level, compile.emit == Emit::Asm);
            let pipeline = (compile.level != OptLevel::O0).then(|| Pipeline::standard(compile.level));
            (&compile.output, session.compile(source, pipeline.as_ref(), &options)?)
        }
        Command::Llc(llc) => {
            let options = llc.codegen.options(llc.level, matches!(llc.filetype, FileType::Asm));
            (&llc.output, session.compile(source, None, &options)?)
        }
    }))
}

fn bodies_at(level: OptLevel) -> Bodies {
    if level == OptLevel::O0 { Bodies::All } else { Bodies::Needed }
}

/// The module after a pipeline. It is never freed, since the process is about to end.
fn optimised(
    session: &Session,
    source: &[u8],
    bodies: Bodies,
    pipeline: &Pipeline,
) -> Result<std::mem::ManuallyDrop<quillon::ir::Module>, Error> {
    let mut module = session.open(source, ReadOptions::EVERYTHING)?.into_module(session, bodies)?;
    session.optimise(&mut module, pipeline)?;
    Ok(std::mem::ManuallyDrop::new(module))
}
