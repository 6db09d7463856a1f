//! What can be told from a spec alone, before any work is done for it.

use weir_api::{Dependency, HealthCheckExpr};
use weir_apply::{CustomRule, Expression, ExpressionError, HealthRules};
use weir_object::split_api_version;

use crate::resource::set;
use crate::{Engine, Identity, KustomizationRef, Requirement};

/// Why a spec can never work as it is.
#[derive(Debug, thiserror::Error)]
pub enum SpecError {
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
    /// Compiles the CEL.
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
        let (exprs, depends_on) = (&spec.health_check_exprs, &spec.depends_on);
        Self::compile(
            kustomization.identity(),
            exprs,
            depends_on,
            outlast_failures,
            additive,
        )
    }

    pub(crate) fn compile(
        identity: Identity<'_>,
        health_check_exprs: &[HealthCheckExpr],
        depends_on: &[Dependency],
        outlast_failures: bool,
        additive: bool,
    ) -> Result<Self, SpecError> {
        let mut health = HealthRules {
            outlast_failures,
            ..HealthRules::default()
        };
        for written in health_check_exprs {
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
        let dependencies = depends_on
            .iter()
            .map(|dependency| Requirement::new(identity.namespace, dependency, additive));
        Ok(Checks {
            dependencies: dependencies.collect::<Result<_, _>>()?,
            health,
        })
    }
}

/// How an owner with these `healthCheckExprs` judges its objects. One that does not compile is left out.
pub fn health_rules(written: &[HealthCheckExpr]) -> HealthRules {
    HealthRules {
        custom: written.iter().flat_map(custom_rule).collect(),
        ..HealthRules::default()
    }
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
