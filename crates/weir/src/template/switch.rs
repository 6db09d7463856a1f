//! Helm's flags without a value may have one too, as in `--include-crds=false`.

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction};

pub(super) trait Switch {
    fn switch(self) -> Self;
}

impl Switch for Arg {
    fn switch(self) -> Self {
        self.action(ArgAction::SetTrue)
            .num_args(0..=1)
            .require_equals(true)
            .value_name("BOOL")
            .value_parser(BoolishValueParser::new())
            .hide_possible_values(true)
    }
}
