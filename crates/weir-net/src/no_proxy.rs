//! The list in `NO_PROXY`.

use std::net::IpAddr;

use ipnet::IpNet;

/// Whether `list` names a host, which is in lower case and has no brackets. An entry that cannot
/// be read names nothing.
pub(crate) fn names(list: &str, host: &str, port: u16) -> bool {
    let list = list.to_lowercase();
    let mut entries = list.split(',').map(str::trim);
    entries.any(|entry| entry_names(entry, host, port))
}

fn entry_names(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return address(host).is_some_and(|host| network.contains(&host));
    }
    let (name, only_port) = match entry.rsplit_once(':') {
        Some(parts) if address(entry).is_none() => parts,
        _ => (entry, ""),
    };
    let fits = match (address(name), address(host)) {
        (None, None) => domain_names(name, host),
        (listed, host) => listed == host,
    };
    fits && (only_port.is_empty() || only_port.parse() == Ok(port))
}

/// `example.com` covers itself and all below it. With `.` or `*.` before it, only what is below.
fn domain_names(domain: &str, host: &str) -> bool {
    let parent = domain.strip_prefix("*.").or(domain.strip_prefix('.'));
    match host.strip_suffix(parent.unwrap_or(domain)) {
        Some("") => parent.is_none(),
        Some(labels) => labels.ends_with('.') && !domain.is_empty(),
        None => false,
    }
}

pub(crate) fn address(text: &str) -> Option<IpAddr> {
    let address: IpAddr = text.trim_matches(['[', ']']).parse().ok()?;
    Some(address.to_canonical())
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_form_names_its_hosts() {
        for (list, host, expected) in [
            ("", "example.com", false),
            ("other,", "example.com.", false),
            ("other, *", "10.0.0.1", true),
            ("a b/c:d,, Example.COM ,", "example.com", true),
            ("example.com", "git.example.com", true),
            ("example.com", "myexample.com", false),
            (".example.com", "git.example.com", true),
            (".example.com", "example.com", false),
            ("*.example.com", "a.git.example.com", true),
            ("*.example.com", "example.com", false),
            ("example.com:443", "git.example.com", true),
            ("example.com:8443", "example.com", false),
            (":443", "example.com", false),
            ("10.0.0.1", "10.0.0.1", true),
            ("10.0.0.1:443", "10.0.0.1", true),
            ("10.0.0.1:80", "10.0.0.1", false),
            (".0.1", "10.0.0.1", false),
            ("10.1.2.3/8", "10.0.0.1", true),
            ("10.0.0.0/8", "11.0.0.1", false),
            ("10.0.0.0/8", "example.com", false),
            ("fd00::/8", "fd00::1", true),
            ("fd00:0::1", "fd00::1", true),
            ("[fd00::1]:443", "fd00::1", true),
            ("[fd00::1]:80", "fd00::1", false),
        ] {
            assert_eq!(super::names(list, host, 443), expected, "{list} {host}");
        }
    }
}
