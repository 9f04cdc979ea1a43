/** Perfetto's hand-over: open its UI, send PING until it answers PONG, then post the trace. */

const ORIGIN = "https://ui.perfetto.dev";
const PATIENCE_MS = 60_000;

/** The hand-over needs an origin, which a page opened from disk does not have. */
export const canOpenPerfetto = location.protocol.startsWith("http");

/** Opens the UI. Call it from a click, or the browser blocks the new tab. */
export function openPerfetto(): Window {
  const tab = window.open(ORIGIN);
  if (!tab) throw new Error("The browser blocked Perfetto's tab. Allow pop-ups for this page.");
  return tab;
}

export async function handOver(tab: Window, trace: File): Promise<void> {
  const buffer = await trace.arrayBuffer();
  const listening = new AbortController();
  let answered = false;
  const hear = (event: MessageEvent): void => {
    answered ||= event.source === tab && event.origin === ORIGIN && event.data === "PONG";
  };
  addEventListener("message", hear, { signal: listening.signal });
  for (const start = Date.now(); !answered && !tab.closed && Date.now() - start < PATIENCE_MS;) {
    tab.postMessage("PING", ORIGIN);
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  listening.abort();
  if (!answered) throw new Error(`${ORIGIN} did not answer. Download the trace and open it there.`);
  tab.postMessage({ perfetto: { buffer, title: trace.name, fileName: trace.name } }, ORIGIN, [buffer]);
}
