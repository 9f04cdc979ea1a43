//! The `error-log` plugin.

use clscope_core::{
    Batch, Context, Definition, Flags, Host, Meaning, Needs, ObjectKind, Plugin, Result, Role, Value, key,
    register,
};

use super::hidden;
use super::log::{Log, Options};

struct ErrorLog(Log);

register!(ErrorLog);

impl Definition for ErrorLog {
    const NAME: &str = "error-log";
    const ABOUT: &str = "Logs the calls that fail or never return, with the log of each failed build";
    type Options = Options;

    fn new(mut options: Options, host: &mut dyn Host) -> Result<Self> {
        // A failure is news, which must not wait for a busy program's end.
        options.live |= options.output.is_none();
        Log::new(options, host).map(Self)
    }
}

impl Plugin for ErrorLog {
    fn needs(&self, downstream: Needs) -> Needs {
        downstream | Needs::CALLS | Needs::FAILURES
    }

    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        // `clSVMAlloc` fails without an error code.
        let allocates = Meaning::on(Role::CREATE, ObjectKind::ALLOCATION);
        self.0.write(batch, cx, |call| {
            call.error != 0
                || call.flags.contains(Flags::UNFINISHED)
                || (call.meaning == allocates
                    && hidden(&batch.fields, call, key::RESULT) == Some(Value::Uint(0)))
        })
    }

    fn finish(&mut self, batch: &mut Batch, _: &mut Context) -> Result {
        self.0.finish(Self::NAME, batch);
        Ok(())
    }
}
