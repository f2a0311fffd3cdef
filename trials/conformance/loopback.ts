// Loaded before the conformance suite, whose servers would listen on every interface.
import dns from "node:dns";
import net from "node:net";

const { listen } = net.Server.prototype;
const { lookup } = dns;

net.Server.prototype.listen = function (port, ...rest) {
  // The suite reads its port at once, and a host's lookup would put the binding off.
  dns.lookup = ((address, options, done) =>
    options?.all ? done(null, [{ address, family: 4 }]) : (done ?? options)(null, address, 4)) as never;
  try {
    return listen.call(this, port, "127.0.0.1", ...rest.filter((each) => typeof each === "function"));
  } finally {
    dns.lookup = lookup;
  }
};
