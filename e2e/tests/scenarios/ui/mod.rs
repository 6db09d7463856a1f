//! `weir ui`, in a real browser.

mod accounts;
mod actions;
mod live;
mod safety;
mod tour;

use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::Result;
use weir_e2e::browser::Browser;
use weir_e2e::net::reserve_port;
use weir_e2e::ui::Ui;

use crate::world::World;

/// A browser that has opened the URL which `weir ui` printed.
struct Visit {
    browser: Browser,
    ui: Ui,
    /// What `$NS` stands for.
    ns: String,
}

impl Deref for Visit {
    type Target = Browser;

    fn deref(&self) -> &Browser {
        &self.browser
    }
}

impl Visit {
    /// As the administrator, for the test's namespace, and in no checkout.
    fn of(world: &World) -> Result<Self> {
        Self::new(
            world,
            &world.cluster().kubeconfig(),
            world.dir.path(),
            &["-n", &world.ns],
        )
    }

    fn new(world: &World, kubeconfig: &Path, folder: &Path, flags: &[&str]) -> Result<Self> {
        let address = format!("--addr=:{}", reserve_port()?);
        let flags = [flags, &[&address]].concat();
        let visit = Self {
            ui: Ui::start(kubeconfig, world.dir.path(), folder, &flags)?,
            browser: Browser::start()?,
            ns: world.ns.clone(),
        };
        visit.open(&visit.ui.url())?;
        visit.settle()?;
        Ok(visit)
    }

    /// Opens a path as a colleague's link would, with no token.
    fn follow(&self, path: &str) -> Result<()> {
        self.open(&self.ui.at(&path.replace("$NS", &self.ns)))?;
        self.settle()
    }

    /// Waits until the view is live, and has all that it reads.
    fn settle(&self) -> Result<()> {
        self.until("document.documentElement.dataset.state == 'live' && !document.querySelector('.loading')")
    }

    /// All of the document, with what is not shown.
    fn source(&self) -> Result<String> {
        Ok(self
            .evaluate("document.documentElement.outerHTML")?
            .to_string())
    }

    /// Checks the view in both themes. With `WEIR_SCREENSHOTS`, a picture of each goes into that folder.
    fn inspect(&self, name: &str) -> Result<()> {
        for (theme, rule) in [("dark", Some("color-contrast")), ("light", None)] {
            self.prefer(theme)?;
            if let Some(folder) = std::env::var_os("WEIR_SCREENSHOTS").map(PathBuf::from) {
                std::fs::write(
                    folder.join(format!("{name}-{theme}.png")),
                    self.screenshot()?,
                )?;
            }
            self.check_accessibility(rule)?;
        }
        Ok(())
    }
}
