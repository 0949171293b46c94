// Between a timespan's text and the amount and unit that the form shows. Only the server judges what is valid.
const DAY = 86400;
export const MONTH = "month";
const UNITS = { second: 1, minute: 60, hour: 3600, day: DAY, week: 7 * DAY, month: MONTH };
const CLOCK = /^(?<sign>[-+])?(?:(?<days>\d+)\.)?(?<hours>\d+):(?<minutes>\d\d?):(?<seconds>\d\d?)$/;
const ISO = /^(?<sign>[-+])?P(?:(?<years>\d+)Y)?(?:(?<months>\d+)M)?(?:(?<weeks>\d+)W)?(?:(?<days>\d+)D)?(?:T(?:(?<hours>\d+)H)?(?:(?<minutes>\d+)M)?(?:(?<seconds>\d+)S)?)?$/i;

// A span is {amount, unit}: the amount has the sign, and the unit is seconds or MONTH.
function simplest(seconds) {
  const unit = [DAY, 3600, 60, 1].find((length) => seconds % length === 0);
  return { amount: seconds / unit, unit };
}

// Null if no one amount and unit can say it.
export function read(text) {
  const found = (CLOCK.exec(text.trim()) ?? ISO.exec(text.trim()))?.groups;
  if (!found) return null;
  const count = (name) => Number(found[name] ?? 0) * (found.sign === "-" ? -1 : 1);
  const months = 12 * count("years") + count("months");
  const seconds = (7 * count("weeks") + count("days")) * DAY + 3600 * count("hours") + 60 * count("minutes") + count("seconds");
  if (months) return seconds ? null : { amount: months, unit: MONTH };
  return simplest(seconds);
}

export function write({ amount, unit }) {
  const [sign, count] = [amount < 0 ? "-" : "", Math.abs(amount)];
  if (!count) return "00:00:00";
  if (unit === MONTH) return `${sign}P${count}M`;
  if (unit === DAY) return `${sign}${count}.00:00:00`;
  // 36 hours is not a day and a half when the clocks change, and .NET would read 36:00:00 as 36 days.
  if (count * unit >= DAY) return `${sign}PT${count}${{ 3600: "H", 60: "M", 1: "S" }[unit]}`;
  return sign + new Date(count * unit * 1000).toISOString().slice(11, 19);
}

// The length of one window, or null while the schedule is half typed.
export function period(frequency, interval) {
  const [unit, amount] = [UNITS[String(frequency).trim().toLowerCase()], Number(interval)];
  if (!unit || !Number.isInteger(amount) || amount < 1) return null;
  return unit === MONTH ? { amount, unit } : simplest(amount * unit);
}

export const unitName = (unit) => Object.keys(UNITS).find((name) => UNITS[name] === unit);
