//! The `quillon` program.

mod arguments;
mod files;

use std::io::Write;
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
    let outcome = catch_panic(|| "outside any function".into(), || produce(command, &session, &source));
    tell(&session.report().render());
    // The page is most wanted when a pass has failed.
    let page = write_page(common, &session);
    let outcome = outcome.map_err(|error| match error.kind {
        ErrorKind::Output => {
            (BAD_INPUT, format!("error: cannot write {}: {error}", command.output().display()))
        }
        ErrorKind::Input | ErrorKind::Interrupted => (BAD_INPUT, error.render(&name, &source)),
        ErrorKind::Usage => (BAD_USAGE, error.render(&name, &source)),
        ErrorKind::Internal => (INTERNAL_ERROR, error.render(&name, &source)),
    });
    outcome.and(page)
}

/// Writes the page of `--dump-html`, if one is asked for.
fn write_page(common: &arguments::Common, session: &Session) -> Result<(), (u8, String)> {
    let Some(function) = &common.dump_html else { return Ok(()) };
    let snapshots = &session.report().snapshots;
    if snapshots.is_empty() {
        return Err((
            BAD_USAGE,
            format!("error: no pass was given a function `@{function}`, so there is no page"),
        ));
    }
    let page = quillon::render_html(function, snapshots);
    files::write(&common.html_file, &|out| Ok(out.write_all(page.as_bytes())?))
        .map_err(|error| (BAD_INPUT, format!("error: cannot write {}: {error}", common.html_file.display())))
}

/// Makes and writes the file that a command asks for.
fn produce(command: &Command, session: &Session, source: &[u8]) -> Result<(), Error> {
    let write = |contents: &dyn Fn(&mut dyn Write) -> Result<(), Error>| {
        session.timer().time("write", || files::write(command.output(), contents))
    };
    let print = |module: &quillon::ir::Module| {
        let text = session.print(module);
        write(&|out| Ok(out.write_all(&text)?))
    };
    let (pipeline, options) = match command {
        Command::Opt(opt) => {
            let pipeline = opt.passes.clone().or(opt.level.map(Pipeline::standard)).unwrap_or_default();
            // A list of passes does just what it names; a level also drops what nothing needs.
            let module = optimised(session, source, opt.level.map_or(Bodies::All, bodies_at), &pipeline)?;
            return if opt.disable_output { Ok(()) } else { print(&module) };
        }
        Command::Compile(compile) if compile.emit == Emit::Ir => {
            return print(&*optimised(
                session,
                source,
                bodies_at(compile.level),
                &Pipeline::standard(compile.level),
            )?);
        }
        Command::Compile(compile) => (
            (compile.level != OptLevel::O0).then(|| Pipeline::standard(compile.level)),
            compile.codegen.options(compile.level, compile.emit == Emit::Asm),
        ),
        Command::Llc(llc) => (None, llc.codegen.options(llc.level, matches!(llc.filetype, FileType::Asm))),
    };
    // It is never freed, since the process is about to end.
    let compiled = std::mem::ManuallyDrop::new(session.compile(source, pipeline.as_ref(), &options)?);
    write(&|out| compiled.write(out))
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
