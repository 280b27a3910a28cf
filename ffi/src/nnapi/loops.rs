//! Branches and loops: how long a loop may take, and when the DSP counts as running one.

use std::time::Duration;

use hexbridge::{Place, Plan};

/// Android's own values.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(2);
pub const MAXIMUM_TIMEOUT: Duration = Duration::from_secs(15);

/// For each of the model's own operations, why it counts as running on the CPU, if it does.
///
/// Deciding what runs next does not count. A loop's condition is part of that: it mostly compares
/// a counter, which the DSP cannot.
pub fn reasons_for_cpu(plan: &Plan) -> Vec<Option<String>> {
    let mut reasons: Vec<Option<String>> = Vec::new();
    // For each operation, the model's own that it counts towards. A parent comes before its bodies.
    let mut owners: Vec<Option<usize>> = Vec::new();
    for placement in plan.operations() {
        let owner = match placement.parent() {
            Some(parent) => {
                owners[parent.index()].filter(|_| placement.role() != Some("condition"))
            }
            None => {
                reasons.push(None);
                Some(placement.id().index())
            }
        };
        owners.push(owner);
        let (kind, reason) = (placement.kind(), placement.reason().unwrap_or_default());
        let computes_on_cpu = placement.place() == Place::Cpu && !matches!(kind, "IF" | "WHILE");
        if let Some(owner) = owner.filter(|_| computes_on_cpu) {
            reasons[owner].get_or_insert_with(|| match placement.role() {
                Some(role) => format!("{kind} in the {role} model: {reason}"),
                None => reason.to_owned(),
            });
        }
    }
    reasons
}
