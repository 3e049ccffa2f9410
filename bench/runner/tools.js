import { median, race } from './measure.js';
import { millrace } from './process.js';

const figure = (value) => (Number.isInteger(value) ? value.toLocaleString('en-US') : value.toPrecision(3));

function summarize(samples) {
  const times = samples.map((sample) => sample.seconds);
  const seconds = median(times);
  const megabytes = samples[0].megabytes && Math.round(median(samples.map((sample) => sample.megabytes)));
  const spread = `median of ${times.length}, ${figure(Math.min(...times))} to ${figure(Math.max(...times))}`;
  const memory = megabytes ? `, peak ${figure(megabytes)} MiB` : '';
  return { seconds, megabytes, text: `${figure(seconds)} s (${spread})${memory}` };
}

/** What a case measures and reports with. Smoke runs are too small to be judged by a target. */
export function benchTools({ smoke, runs: chosenRuns, scratch, print, onMiss }) {
  function verdict(value, { atMost, atLeast }) {
    if (atMost === undefined && atLeast === undefined) return '';
    const target = atMost === undefined ? `at least ${atLeast}` : `at most ${atMost}`;
    if (smoke) return ` (target ${target}: not judged in a smoke run)`;
    const met = value <= (atMost ?? Infinity) && value >= (atLeast ?? -Infinity);
    if (!met) onMiss();
    return ` (target ${target}: ${met ? 'met' : 'MISSED'})`;
  }

  return {
    smoke,
    millrace,

    /** Picks the full size, or the tiny one in a smoke run. */
    size: (full, tiny = Math.ceil(full / 1000)) => (smoke ? tiny : full),

    /** Measures `subject` beside `peer`. `atMost` bounds the subject's median time over the peer's. */
    async compare({ title, subject, peer, atMost, runs = 3, warmups = 1 }) {
      print(`\n${title}`);
      const sides = peer ? [subject, peer] : [subject];
      const rounds = smoke ? { runs: 1, warmups: 0 } : { runs: Math.max(3, chosenRuns ?? runs), warmups };
      const summaries = (await race(sides, { ...rounds, scratch })).map(summarize);
      const width = Math.max(...sides.map(({ name }) => name.length));
      sides.forEach(({ name }, i) => print(`  ${name.padEnd(width)}  ${summaries[i].text}`));
      const [ours, theirs] = summaries;
      const ratio = theirs && ours.seconds / theirs.seconds;
      if (theirs) print(`  same rows; time ratio ${ratio.toFixed(2)}${verdict(ratio, { atMost })}`);
      return {
        ratio,
        seconds: { subject: ours.seconds, peer: theirs?.seconds },
        megabytes: { subject: ours.megabytes, peer: theirs?.megabytes },
      };
    },

    /** Reports a figure that is not a time, such as memory or files opened. */
    report({ title, value, unit, ...target }) {
      print(`  ${title}: ${figure(value)}${unit ? ` ${unit}` : ''}${verdict(value, target)}`);
    },
  };
}
