//! The process's own CPU time, memory and files, under the names of Prometheus' client libraries.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;

/// The unit of `/proc`, whatever the kernel's own clock is.
const TICKS_PER_SECOND: f64 = 100.0;

/// Where there is no `/proc`, it shows nothing.
#[derive(Debug)]
pub(super) struct Process;

impl Collector for Process {
    fn encode(&self, mut page: DescriptorEncoder) -> fmt::Result {
        let mut show = |name, help, metric: &dyn EncodeMetric| {
            metric.encode(page.encode_descriptor(name, help, None, metric.metric_type())?)
        };
        if let Some(seconds) = cpu_seconds() {
            show(
                "process_cpu_seconds",
                "CPU time used.",
                &ConstCounter::new(seconds),
            )?;
        }
        if let Some(bytes) = resident_bytes() {
            show(
                "process_resident_memory_bytes",
                "Memory in use.",
                &ConstGauge::new(bytes),
            )?;
        }
        if let Ok(files) = std::fs::read_dir("/proc/self/fd") {
            show(
                "process_open_fds",
                "Open files and sockets.",
                &ConstGauge::new(files.count() as i64),
            )?;
        }
        if let Some(files) = most_files() {
            show(
                "process_max_fds",
                "The limit on open files and sockets.",
                &ConstGauge::new(files),
            )?;
        }
        Ok(())
    }
}

fn cpu_seconds() -> Option<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    // The program's name may hold spaces. User and system time are the 12th and 13th fields after it.
    let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    let ticks: Option<f64> = times.map(|ticks| ticks.parse::<f64>().ok()).sum();
    Some(ticks? / TICKS_PER_SECOND)
}

fn resident_bytes() -> Option<i64> {
    Some(number_after("VmRSS:", "/proc/self/status")? << 10)
}

fn most_files() -> Option<i64> {
    number_after("Max open files", "/proc/self/limits")
}

fn number_after(label: &str, file: &str) -> Option<i64> {
    let text = std::fs::read_to_string(file).ok()?;
    let number = text.split_once(label)?.1.split_whitespace().next()?;
    number.parse().ok()
}
