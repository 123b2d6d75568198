//! Expressions that are valid, but that their author may have meant otherwise. A new schedule is
//! refused for one, and a stored one runs on with it as a warning. Each gives the two readings, and
//! the spelling of each that leaves no doubt.

use super::days::DayRule;
use super::expression::{Dialect, Expression};
use super::field::{self, CYCLES, DAY, HOUR, MINUTE, MONTH, SECOND, WEEKDAY};

/// A field that takes steps: its unit, and the period after which its count starts again.
const STEPPED: [(usize, &str, &str); 5] = [
    (SECOND, "second", "minute"),
    (MINUTE, "minute", "hour"),
    (HOUR, "hour", "day"),
    (DAY, "day", "month"),
    (MONTH, "month", "year"),
];

pub fn about(expression: &Expression) -> Vec<String> {
    let days = [weekday_numbers(expression), weekday_steps(expression), both_days(expression)];
    let steps = STEPPED.into_iter().map(|field| uneven_step(expression, field));
    steps.chain(days).flatten().collect()
}

/// Where schedulers of five fields differ from each other, whatever the author meant.
pub fn among_crontabs(expression: &Expression) -> Option<String> {
    let steps = weekday_steps(expression).filter(|_| expression.dialect == Dialect::Crontab);
    steps.or_else(|| both_days(expression).filter(|_| expression.day_rule == DayRule::BothByStar))
}

/// `*/45` runs at 0 and 45 minutes past, and `*/90` once an hour.
fn uneven_step(
    expression: &Expression,
    (index, unit, period): (usize, &str, &str),
) -> Option<String> {
    // Beside a weekday, a step of days picks weeks of the month on purpose.
    if index == DAY && !field::is_any(&expression.fields[WEEKDAY]) {
        return None;
    }
    let written = &expression.fields[index];
    let length = CYCLES[index].length;
    let step = written.split(',').find_map(|item| {
        let (range, step) = item.split_once('/')?;
        let step: u16 = step.parse().ok()?;
        let stays_in_range = range.contains('-') && step < length;
        (!length.is_multiple_of(step) && !stays_in_range).then_some(step)
    })?;
    let pattern = expression.parse().ok()?.pattern;
    let matched =
        [&pattern.seconds, &pattern.minutes, &pattern.hours, &pattern.days, &pattern.months];
    let matched = field::list(matched.get(index)?.values().into_iter());
    let interval = match index {
        MONTH => String::new(),
        _ => format!(" For an even interval, use `every` in place of `cron`: \"{step} {unit}s\"."),
    };
    Some(format!(
        "`{written}` does not mean every {step} {unit}s, because the count starts again each \
         {period}: it matches only {unit} {matched}.{interval} If that list is what you want, \
         write `{matched}`."
    ))
}

/// The `?` comes from Quartz, which numbers the weekdays from 1 for Sunday.
fn weekday_numbers(expression: &Expression) -> Option<String> {
    let written = &expression.fields[WEEKDAY];
    if expression.dialect == Dialect::Quartz
        || expression.fields[DAY] != "?"
        || !field::numbers_weekdays(written)
    {
        return None;
    }
    let [ours, quartz] = [Dialect::Crontab, Dialect::Quartz].map(|d| weekdays_in_words(written, d));
    let (ours, quartz) = (ours?, quartz?);
    let [our_names, quartz_names] = [0, 1].map(|sunday| field::name_weekdays(written, sunday));
    (ours != quartz).then(|| {
        format!(
            "The weekday `{written}` means {ours} in crontab and Spring. In Quartz and EventBridge \
             it means {quartz}. Write names: `{our_names}` or `{quartz_names}`."
        )
    })
}

/// Schedulers disagree on whether a step with no range reaches Sunday as day 7, or starts on it.
fn weekday_steps(expression: &Expression) -> Option<String> {
    let written = &expression.fields[WEEKDAY];
    let (start, step) = written.split_once('/')?;
    let step = step.parse::<u16>().ok().filter(|step| *step > 1)?;
    let other = match (expression.dialect, start.parse::<u16>()) {
        (Dialect::Spring, _) if start == "*" => "Spring counts the step from Monday",
        (Dialect::Crontab, Ok(day @ 1..7)) if (7 - day).is_multiple_of(step) => {
            "Kubernetes leaves out Sunday"
        }
        _ => return None,
    };
    let ours = weekdays_in_words(written, expression.dialect)?;
    Some(format!(
        "The weekday `{written}` means {ours} in crontab, but {other}. Write a list of names, such \
         as `MON,WED,FRI`."
    ))
}

fn both_days(expression: &Expression) -> Option<String> {
    let (day, weekday) = (&expression.fields[DAY], &expression.fields[WEEKDAY]);
    let both = format!("both the day `{day}` and the weekday `{weekday}`");
    let either = format!("either the day `{day}` or the weekday `{weekday}`");
    match expression.day_rule {
        DayRule::BothByStar => Some(format!(
            "Crontab runs it only on days that match {both}, because one of them starts with `*`. \
             Kubernetes runs it on days that match either. For both, write `+{weekday}`. For \
             either, write a range in place of the `*`, such as `1-31/2`, in five fields."
        )),
        DayRule::Either
            if expression.dialect == Dialect::Spring && expression.gives_both_days() =>
        {
            Some(format!(
                "Crontab runs it on days that match {either}, and Spring only on days that match \
                 both. For both, write `+{weekday}`. For either, leave out the seconds, or make \
                 two schedules."
            ))
        }
        DayRule::Either => None,
    }
}

/// `None` if the dialect has no such weekday.
fn weekdays_in_words(weekday: &str, dialect: Dialect) -> Option<String> {
    let fields = ["0", "0", "0", "?", "*", weekday, "*"].map(str::to_owned);
    let alone = Expression { dialect, fields, day_rule: DayRule::Either, days_before_last: None };
    Some(alone.description().split_once(", on ")?.1.to_owned())
}
