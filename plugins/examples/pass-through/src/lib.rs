//! The smallest plugin. The benchmark uses it to measure the boundary itself.

use clscope_core::{Batch, Context, Definition, Host, NoOptions, Plugin, Result, register};

struct PassThrough;

register!(PassThrough);

impl Definition for PassThrough {
    const NAME: &str = "pass-through";
    const ABOUT: &str = "Passes every event on unchanged";
    type Options = NoOptions;

    fn new(_: NoOptions, _: &mut dyn Host) -> Result<Self> {
        Ok(Self)
    }
}

impl Plugin for PassThrough {
    fn process(&mut self, _: &mut Batch, _: &mut Context) -> Result {
        Ok(())
    }
}
