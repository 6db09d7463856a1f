//! What can be told from a spec alone, before any work is done for it.

use weir_api::{HealthCheckExpr, KustomizationSpec};
use weir_apply::{CustomRule, Expression, ExpressionError, HealthRules};
use weir_object::split_api_version;

use crate::resource::set;
use crate::{Engine, KustomizationRef, Requirement};

/// Why a spec can never work as it is.
#[derive(Debug, thiserror::Error)]
pub enum SpecError {
    /// It sets this field.
    #[error("{0} is not supported: weir has no workload identity")]
    Unsupported(&'static str),
    /// A CEL expression does not compile.
    #[error(transparent)]
    Expression(#[from] ExpressionError),
    /// Two rules cover this kind.
    #[error("spec.healthCheckExprs has two entries for {0}")]
    DuplicateRule(String),
}

/// A spec's compiled conditions.
pub struct Checks {
    /// What must be ready before a build.
    pub dependencies: Vec<Requirement>,
    pub(crate) health: HealthRules,
}

impl Engine {
    /// Refuses what is not supported, and compiles the CEL.
    pub fn checks(&self, kustomization: KustomizationRef<'_>) -> Result<Checks, SpecError> {
        let settings = &self.settings;
        Checks::new(
            kustomization,
            settings.outlast_failures,
            settings.additive_ready_expr,
        )
    }
}

impl Checks {
    /// As under the default flags. It refuses what [`Engine::checks`] does under any.
    pub fn of(kustomization: KustomizationRef<'_>) -> Result<Self, SpecError> {
        Self::new(kustomization, false, false)
    }

    fn new(
        kustomization: KustomizationRef<'_>,
        outlast_failures: bool,
        additive: bool,
    ) -> Result<Self, SpecError> {
        let spec = kustomization.spec;
        if let Some(field) = unsupported(spec) {
            return Err(SpecError::Unsupported(field));
        }
        let mut health = HealthRules {
            outlast_failures,
            ..HealthRules::default()
        };
        for written in &spec.health_check_exprs {
            let rule = custom_rule(written)?;
            if health
                .custom
                .iter()
                .any(|earlier| (&earlier.group, &earlier.kind) == (&rule.group, &rule.kind))
            {
                return Err(SpecError::DuplicateRule(format!(
                    "{}/{}",
                    rule.group, rule.kind
                )));
            }
            health.custom.push(rule);
        }
        let dependencies = spec
            .depends_on
            .iter()
            .map(|dependency| Requirement::new(kustomization.namespace(), dependency, additive));
        Ok(Checks {
            dependencies: dependencies.collect::<Result<_, _>>()?,
            health,
        })
    }
}

fn unsupported(spec: &KustomizationSpec) -> Option<&'static str> {
    if spec
        .kube_config
        .iter()
        .any(|remote| remote.config_map_ref.is_some())
    {
        return Some("spec.kubeConfig.configMapRef");
    }
    set(&spec.decryption.as_ref()?.service_account_name)
        .map(|_| "spec.decryption.serviceAccountName")
}

fn custom_rule(written: &HealthCheckExpr) -> Result<CustomRule, ExpressionError> {
    Ok(CustomRule {
        group: split_api_version(&written.api_version).0.to_owned(),
        kind: written.kind.clone().unwrap_or_default(),
        in_progress: set(&written.in_progress).map(Expression::new).transpose()?,
        failed: set(&written.failed).map(Expression::new).transpose()?,
        current: Expression::new(&written.current)?,
    })
}
