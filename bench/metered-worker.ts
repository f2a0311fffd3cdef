// Whittle, embedded, counting what Cloudflare would bill. POST /meter gives the counts since the last time.
import whittle, { Directory as WhittleDirectory, Session as WhittleSession } from "../dist/worker/index.js";

export { Sandbox, Signer } from "../dist/worker/index.js";

const newMeter = () => ({ requests: 0, alarms: 0, ms: 0, bytes: 0, cursors: [] });
let meters = { session: newMeter(), account: newMeter() };

function countRows(kind, { storage }) {
  const { sql } = storage;
  const exec = sql.exec.bind(sql);
  const setAlarm = storage.setAlarm.bind(storage);
  sql.exec = (...args) => {
    const cursor = exec(...args);
    meters[kind].cursors.push(cursor);
    return cursor;
  };
  // It is billed as a row.
  storage.setAlarm = (time) => {
    meters[kind].cursors.push({ rowsWritten: 1 });
    return setAlarm(time);
  };
}

async function countRequest(kind, { storage }, handle) {
  const start = performance.now();
  const answer = await handle();
  meters[kind].requests++;
  meters[kind].ms += performance.now() - start;
  meters[kind].bytes = storage.sql.databaseSize;
  return answer;
}

export class Session extends WhittleSession {
  constructor(ctx, env) {
    countRows("session", ctx);
    super(ctx, env);
  }

  handle(signed, beat) {
    return countRequest("session", this.ctx, () => super.handle(signed, beat));
  }

  onJob(job) {
    meters.session.alarms++;
    return super.onJob(job);
  }
}

export class Directory extends WhittleDirectory {
  constructor(ctx, env) {
    countRows("account", ctx);
    super(ctx, env);
  }

  handle(signed, beat) {
    return countRequest("account", this.ctx, () => super.handle(signed, beat));
  }
}

function read({ cursors, ...counts }) {
  return { ...counts, rows: cursors.reduce((sum, { rowsWritten }) => sum + rowsWritten, 0) };
}

export default {
  fetch(request, env, ctx) {
    if (new URL(request.url).pathname !== "/meter") return whittle.fetch(request, env, ctx);
    const { session, account } = meters;
    meters = { session: newMeter(), account: newMeter() };
    return Response.json({ session: read(session), account: read(account) });
  },
};
