//! The flags that bound what is read.

/// Those that bound one file.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Limits", about = None, long_about = None)]
pub(crate) struct FileLimitArgs {
    /// The most bytes in one file
    #[arg(long, value_name = "BYTES", default_value_t = weir_build::Limits::default().file_bytes)]
    max_file_bytes: usize,
    /// The deepest nesting of YAML, up to 512
    #[arg(long, value_name = "LEVELS", default_value_t = weir_yaml::Limits::default().depth, value_parser = levels())]
    max_yaml_depth: usize,
    /// The most nodes that aliases may add to one document
    #[arg(long, value_name = "NODES", default_value_t = weir_yaml::Limits::default().alias_nodes)]
    max_alias_nodes: usize,
}

/// Past one of these, input is refused.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Limits", about = None, long_about = None)]
pub(crate) struct LimitArgs {
    #[command(flatten)]
    file: FileLimitArgs,
    /// The most bytes in one source or remote base
    #[arg(long, value_name = "BYTES", default_value_t = weir_source::Limits::default().snapshot_bytes)]
    max_snapshot_bytes: u64,
    /// The deepest nesting of kustomizations, up to 512
    #[arg(long, value_name = "LEVELS", default_value_t = weir_build::Limits::default().kustomization_depth, value_parser = levels())]
    max_kustomization_depth: usize,
    /// The most objects in one build
    #[arg(long, value_name = "OBJECTS", default_value_t = weir_build::Limits::default().objects)]
    max_objects: usize,
    /// The most memory that builds and sources hold together, by weir's estimate
    #[arg(long, value_name = "BYTES", default_value_t = weir_build::Limits::default().memory_bytes)]
    max_build_memory: usize,
}

/// Each level takes room on a thread's stack.
fn levels() -> clap::builder::RangedU64ValueParser<usize> {
    (1..=512).into()
}

impl FileLimitArgs {
    /// With the defaults for all else.
    pub(crate) fn limits(&self) -> weir_build::Limits {
        weir_build::Limits {
            file_bytes: self.max_file_bytes,
            yaml: weir_yaml::Limits {
                depth: self.max_yaml_depth,
                alias_nodes: self.max_alias_nodes,
            },
            ..Default::default()
        }
    }
}

impl LimitArgs {
    pub(crate) fn for_builds(&self) -> weir_build::Limits {
        weir_build::Limits {
            kustomization_depth: self.max_kustomization_depth,
            objects: self.max_objects,
            memory_bytes: self.max_build_memory,
            ..self.file.limits()
        }
    }

    pub(crate) fn for_sources(&self) -> weir_source::Limits {
        weir_source::Limits {
            file_bytes: self.file.max_file_bytes as u64,
            snapshot_bytes: self.max_snapshot_bytes,
            memory_bytes: self.max_build_memory,
            ..Default::default()
        }
    }
}
