//! The image, built as the manual says, pushed to a registry on loopback, and pulled from there.

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Result;
use serde_json::Value;
use weir_e2e::net::reserve_port;
use weir_e2e::process::{self, Server};
use weir_e2e::tools;
use weir_e2e::weir::{self, http_get};

use crate::page::{Page, Terminal};
use crate::world::*;

pub(crate) static REGISTRY: LazyLock<Registry> = LazyLock::new(|| Registry::start().unwrap());

/// The flags that move the image's ports.
pub(crate) const PORTS: [(u16, &str); 3] = [
    (8080, "--metrics-addr"),
    (9090, "--storage-addr"),
    (9440, "--health-addr"),
];

/// An image as a container runtime holds it.
#[derive(Clone)]
pub(crate) struct Image {
    pub(crate) root: PathBuf,
    pub(crate) config: Value,
}

pub(crate) struct Registry {
    pub(crate) address: String,
    pub(crate) image: Image,
    files: Vec<String>,
    _server: Server,
}

impl Registry {
    fn start() -> Result<Self> {
        let dir = lasting_dir("image");
        std::fs::create_dir_all(dir.join("root"))?;
        let address = format!("127.0.0.1:{}", reserve_port()?);
        let mut crane = tools::command("crane")?;
        crane.args(["registry", "serve", "--address", &address]);
        let mut server = Server::start(&crane, &dir.join("registry.log"))?;
        server.wait_until(|| http_get(&address, "/v2/").map(drop))?;

        let mut terminal = Terminal::new(&dir, tools::project_root())?;
        terminal
            .examples
            .push(("registry.example.com", address.clone()));
        terminal.variables.push(("BINARY", weir::binary()?.into()));
        terminal
            .variables
            .push(("IMAGE_DIR", dir.join("layout").into()));
        let mut page = Page::open("how-to/image.md")?;
        page.run("Build the image", &terminal)?;
        page.finish();

        terminal.folder = dir.join("root");
        let files = terminal.run("crane export registry.example.com/weir:0.1.0 - | tar -xv")?;
        let config = terminal.run("crane config registry.example.com/weir:0.1.0")?;
        Ok(Self {
            image: Image {
                root: terminal.folder,
                config: yaml(&config)["config"].take(),
            },
            files: files.lines().map(str::to_owned).collect(),
            address,
            _server: server,
        })
    }
}

#[test]
fn it_holds_weir_its_libraries_and_certificates_and_no_shell() -> Result<()> {
    let root = &REGISTRY.image.root;
    let is_library = |name: &str| name.starts_with("lib") && name.contains(".so");
    let mut others = REGISTRY.files.clone();
    others.retain(|name| !root.join(name).is_dir() && !is_library(name));
    assert_eq!(
        others,
        [
            "etc/nsswitch.conf",
            "etc/passwd",
            "etc/ssl/certs/ca-certificates.crt",
            "usr/local/bin/weir"
        ]
    );
    let certificates = std::fs::read_to_string(root.join(&others[2]))?;
    assert!(certificates.matches("BEGIN CERTIFICATE").count() > 50);
    Ok(())
}

#[test]
fn its_ports_are_the_defaults_of_the_flags() -> Result<()> {
    let help = process::run(weir::command()?.args(["run", "--help"]))?;
    for (port, flag) in PORTS {
        let after = help.split_once(&format!("{flag} <ADDR>")).unwrap().1;
        assert!(
            after
                .split_once("[default: ")
                .unwrap()
                .1
                .starts_with(&format!(":{port} in a pod,")),
            "{flag}"
        );
        assert!(REGISTRY.image.config["ExposedPorts"][format!("{port}/tcp")].is_object());
    }
    Ok(())
}

#[test]
fn the_dockerfile_configures_the_same() -> Result<()> {
    let config = &REGISTRY.image.config;
    let variables: Vec<_> = config["Env"].as_array().unwrap().iter().map(text).collect();
    let ports: Vec<_> = config["ExposedPorts"]
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect();
    let expected = format!(
        "COPY --from=build /image /\nUSER {}\nENV {}\nEXPOSE {}\nENTRYPOINT {}\n",
        text(&config["User"]),
        variables.join(" "),
        ports.join(" "),
        config["Entrypoint"]
    );
    let dockerfile = std::fs::read_to_string(tools::project_root().join("Dockerfile"))?;
    assert_eq!(dockerfile.split_once("FROM scratch\n").unwrap().1, expected);
    Ok(())
}

#[test]
fn a_release_is_a_binary_and_an_index_of_images() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let mut terminal = Terminal::new(dir.path(), tools::project_root())?;
    terminal.variables.push(("BINARY", weir::binary()?.into()));
    terminal
        .variables
        .push(("DIST", dir.path().join("dist").into()));
    let (tag, image) = (
        concat!("v", env!("CARGO_PKG_VERSION")),
        format!("{}/released:v1", REGISTRY.address),
    );
    terminal.run(&format!(
        "make dist TAG={tag} && make publish IMAGE={image}"
    ))?;

    let index = yaml(&terminal.run(&format!("crane manifest {image}"))?);
    let platform = &index["manifests"][0]["platform"];
    assert_eq!(
        (&platform["os"], &platform["architecture"]),
        (
            &"linux".into(),
            &yaml(&terminal.run(&format!("crane config {}/weir:0.1.0", REGISTRY.address))?)["architecture"]
        )
    );
    let files =
        terminal.run("cd $DIST && sha256sum --quiet -c checksums.txt && tar -tzf weir-*.tar.gz")?;
    assert_eq!(files, "LICENSE\nweir\n");
    Ok(())
}
