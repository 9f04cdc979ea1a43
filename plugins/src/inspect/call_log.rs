//! The `call-log` plugin.

use clscope_core::{Batch, Context, Definition, Host, Needs, Plugin, Result, register};

use super::log::{Log, Options};

struct CallLog(Log);

register!(CallLog);

impl Definition for CallLog {
    const NAME: &str = "call-log";
    const ABOUT: &str = "Logs every call with its arguments, result and duration";
    type Options = Options;

    fn new(options: Options, host: &mut dyn Host) -> Result<Self> {
        Log::new(options, host).map(Self)
    }
}

impl Plugin for CallLog {
    fn needs(&self, downstream: Needs) -> Needs {
        downstream | Needs::CALLS | Needs::ARGUMENTS
    }

    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        self.0.write(batch, cx, |_| true)
    }

    fn finish(&mut self, batch: &mut Batch, _: &mut Context) -> Result {
        self.0.finish(Self::NAME, batch);
        Ok(())
    }
}
