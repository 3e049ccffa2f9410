import { existsSync, readFileSync, writeFileSync } from 'node:fs';

const [WIDTH, LABELS, BAR, ROW, HEADING] = [780, 236, 440, 24, 40];

const escape = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

/** Draws a comparison into the chart in `file`, in place of the one with its title. The others stay. */
export function updateChart(file, comparison) {
  const [, stored = '[]'] =
    (existsSync(file) && /<!\[CDATA\[(.*)\]\]>/.exec(readFileSync(file, 'utf8'))) || [];
  const byTitle = new Map([...JSON.parse(stored), comparison].map((each) => [each.title, each]));
  writeFileSync(file, drawChart([...byTitle.values()]));
}

/** An SVG with a group of bars for each comparison, the subject's first. Each group has its own scale. */
function drawChart(comparisons) {
  const shapes = [];
  let y = 0;
  for (const { title, sides } of comparisons) {
    y += HEADING;
    shapes.push(`<text x="16" y="${y - 12}" font-weight="600">${escape(title)}</text>`);
    const longest = Math.max(...sides.map(({ seconds }) => seconds));
    for (const [index, { name, seconds }] of sides.entries()) {
      const width = Math.round((BAR * seconds) / longest);
      shapes.push(
        `<text x="${LABELS - 8}" y="${y + 14}" text-anchor="end">${escape(name)}</text>`,
        `<rect x="${LABELS}" y="${y}" width="${width}" height="18" rx="2" fill="${index === 0 ? '#0b6bcb' : '#9aa4af'}"/>`,
        `<text x="${LABELS + width + 8}" y="${y + 14}">${seconds.toPrecision(3)} s</text>`,
      );
      y += ROW;
    }
  }
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${y + 12}" role="img" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>Median seconds of Millrace and its peers. Shorter is better.</title>
<metadata><![CDATA[${JSON.stringify(comparisons)}]]></metadata>
<rect width="100%" height="100%" rx="6" fill="#fff"/>
${shapes.join('\n')}
</svg>
`;
}
