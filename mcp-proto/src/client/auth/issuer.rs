//! When two names stand for one authorization server.

use crate::codec::Url;

/// Whether they are identical (RFC 8414 section 3.3), or one URL without a path that is written with and without the
/// final slash (RFC 3986 section 6.2.3).
pub(super) fn is_same(a: &str, b: &str) -> bool {
    let adds_slash = |long: &str, short: &str| {
        long.strip_suffix('/') == Some(short) && long.parse().is_ok_and(|url: Url| url.target() == "/")
    };
    a == b || adds_slash(a, b) || adds_slash(b, a)
}

pub(super) fn shares_origin(a: &str, b: &str) -> bool {
    matches!((a.parse::<Url>(), b.parse::<Url>()), (Ok(a), Ok(b)) if a.origin() == b.origin())
}

/// Whether `issuer` is `template` with a tenant in place of its placeholder, a segment of the path such as `{tenantid}`.
pub(super) fn is_tenant_of(template: &str, issuer: &str) -> bool {
    let is_tenant = |name: &str| {
        name.starts_with(|it: char| it.is_ascii_alphanumeric())
            && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-._".contains(&it))
    };
    let fits = |(expected, found): (&str, &str)| {
        expected == found || (expected.starts_with('{') && expected.ends_with('}') && is_tenant(found))
    };
    template != issuer
        && shares_origin(template, issuer)
        && template.split('/').count() == issuer.split('/').count()
        && template.split('/').zip(issuer.split('/')).all(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_slash_of_an_empty_path_is_ignored() {
        assert!(is_same("https://a.test", "https://a.test/") && is_same("https://a.test/", "https://a.test"));
        assert!(
            !is_same("https://a.test/t", "https://a.test/t/")
                && !is_same("https://a.test/", "https://a.test//")
        );
    }

    #[test]
    fn a_placeholder_stands_for_one_segment_of_the_path() {
        let template = "https://a.test/{tenantid}/v2.0";
        assert!(is_tenant_of(template, "https://a.test/contoso.example/v2.0"));
        for path in ["a/b/v2.0", "../v2.0", "/v2.0", "a?/v2.0", "a/v1.0", "a"] {
            assert!(!is_tenant_of(template, &alloc::format!("https://a.test/{path}")), "{path}");
        }
        assert!(!is_tenant_of(template, "https://b.test/a/v2.0"));
        assert!(!is_tenant_of("https://{host}/v2.0", "https://a.test/v2.0"));
    }
}
