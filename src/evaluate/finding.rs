//! Compares the outputs that the two sides give for one sample.

use super::Sides;
use super::agreement::{self, Agreement, BoxAgreement, ClassAgreement, MaskAgreement};
use crate::task::{Decoder, Prediction};
use crate::verify::Powers;

/// A box that just reaches the threshold on one side may just miss it on the other. So its partner
/// needs only this share of it.
const PARTNER_SHARE: f64 = 0.5;

/// One item of a batch.
pub(super) struct Item {
    pub predictions: Sides<Prediction>,
    pub agreement: Agreement,
}

pub(super) struct Finding {
    /// None for plain values.
    pub items: Vec<Item>,
    /// For each output.
    pub powers: Vec<Powers>,
    pub has_nan: bool,
}

impl Finding {
    /// `outputs` are real values, in the model's order on both sides.
    pub fn new(decoder: &Decoder, outputs: Sides<&[Vec<f64>]>, score_threshold: f64) -> Self {
        let (lists, scores) = (decoder.lists(), outputs.map(|it| decoder.class_scores(it)));
        let mut powers = vec![Powers::default(); outputs.model.len()];
        for (output, powers) in powers.iter_mut().enumerate() {
            if lists.iter().all(|list| list.output != output) {
                powers.add_all(&outputs.baseline[output], &outputs.model[output]);
            }
        }
        let Sides { model, baseline } =
            outputs.map(|it| decoder.decode_values(it, PARTNER_SHARE * score_threshold));
        let item = |(item, predictions): (usize, (Prediction, Prediction))| {
            let mut predictions = Sides { model: predictions.0, baseline: predictions.1 };
            let agreement = match (&mut predictions.model, &mut predictions.baseline) {
                (Prediction::Classes(model), Prediction::Classes(baseline)) => {
                    let (scores, top) =
                        (scores.map(|it| &*it[item]), Sides { model: &model[..], baseline });
                    Agreement::Classes(ClassAgreement::of(scores, top))
                }
                (Prediction::Boxes(model), Prediction::Boxes(baseline)) => {
                    let objects = agreement::objects(Sides { model, baseline }, score_threshold);
                    for list in &lists {
                        for object in &objects {
                            let found = list.row(outputs.model, item, object.model);
                            let expected = list.row(outputs.baseline, item, object.baseline);
                            powers[list.output].add_all(&expected, &found);
                        }
                    }
                    *model = objects.iter().filter_map(|object| object.model).collect();
                    *baseline = objects.iter().filter_map(|object| object.baseline).collect();
                    Agreement::Boxes(BoxAgreement::of(&objects))
                }
                (Prediction::Mask(model), Prediction::Mask(baseline)) => {
                    Agreement::Masks(MaskAgreement::of(Sides { model, baseline }))
                }
                _ => unreachable!("one decoder reads both sides"),
            };
            Item { predictions, agreement }
        };
        let items = model.into_iter().zip(baseline).enumerate().map(item).collect();
        let has_nan = outputs.model.iter().chain(outputs.baseline).flatten().any(|it| it.is_nan());
        Self { items, powers, has_nan }
    }

    /// That of its noisiest output.
    pub fn snr_db(&self) -> f64 {
        self.powers.iter().filter_map(|it| it.snr_db()).fold(f64::INFINITY, f64::min)
    }

    pub fn differences(&self) -> u64 {
        self.items.iter().map(|item| item.agreement.differences()).sum()
    }
}
