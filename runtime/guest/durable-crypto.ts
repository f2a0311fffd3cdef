// Cryptography that comes out the same in a replay. Random bytes come from the seed. Signatures, ciphertexts and keys are
// made by the runtime, which takes no seed, so the first pass's are kept and a replay gets those.
import type * as NodeCrypto from "node:crypto";
import { fromBase64, toBase64 } from "./codec.ts";

type Draw = (fresh: string) => string;
type Node = typeof NodeCrypto;
type Callback = (error: null, ...results: unknown[]) => void;

const drawBytes = (draw: Draw, fresh: Uint8Array): Uint8Array => fromBase64(draw(toBase64(fresh)));

/** Call after `seedRandomness`. */
export function fixWebCrypto(draw: Draw): void {
  const { subtle } = crypto;
  const sign = subtle.sign.bind(subtle);
  const encrypt = subtle.encrypt.bind(subtle);
  const generateKey = subtle.generateKey.bind(subtle);
  const keptIfRandom = (key: CryptoKey, fresh: ArrayBuffer): ArrayBuffer =>
    /^(ECDSA|RSA-PSS|RSA-OAEP)$/.test(key.algorithm.name)
      ? (drawBytes(draw, new Uint8Array(fresh)).buffer as ArrayBuffer)
      : fresh;
  const keptKey = async (fresh: CryptoKey, extractable: boolean): Promise<CryptoKey> => {
    const jwk = JSON.parse(draw(JSON.stringify(await subtle.exportKey("jwk", fresh)))) as JsonWebKey;
    return subtle.importKey("jwk", jwk, fresh.algorithm, extractable || fresh.type === "public", fresh.usages);
  };
  subtle.sign = async (algorithm, key, data) => keptIfRandom(key, await sign(algorithm, key, data));
  subtle.encrypt = async (algorithm, key, data) => keptIfRandom(key, await encrypt(algorithm, key, data));
  subtle.generateKey = async (algorithm, extractable, usages) => {
    const fresh = await generateKey(algorithm, true, usages);
    if (fresh instanceof CryptoKey) return keptKey(fresh, extractable);
    return {
      publicKey: await keptKey(fresh.publicKey, extractable),
      privateKey: await keptKey(fresh.privateKey, extractable),
    };
  };
}

/** Node's functions give their result to a callback if they are handed one. */
function orToCallback<Args extends unknown[]>(
  work: (...args: Args) => unknown,
  spread = (result: unknown) => [result],
) {
  return (...args: unknown[]): unknown => {
    const callback = typeof args.at(-1) === "function" ? (args.pop() as Callback) : undefined;
    const result = work(...(args as Args));
    return callback ? queueMicrotask(() => callback(null, ...spread(result))) : result;
  };
}

function seededFunctions(buffer: (bytes: Uint8Array) => Uint8Array): object {
  const randomBytes = orToCallback((size: number) => buffer(crypto.getRandomValues(new Uint8Array(size))));
  const randomFill = orToCallback((target: ArrayBuffer | Uint8Array, offset: number = 0, size?: number) => {
    const unit = "BYTES_PER_ELEMENT" in target ? target.BYTES_PER_ELEMENT : 1;
    const bytes = ArrayBuffer.isView(target)
      ? new Uint8Array(target.buffer, target.byteOffset, target.byteLength)
      : new Uint8Array(target);
    crypto.getRandomValues(bytes.subarray(offset * unit, size === undefined ? undefined : (offset + size) * unit));
    return target;
  });
  return {
    randomBytes,
    pseudoRandomBytes: randomBytes,
    randomFill,
    randomFillSync: randomFill,
    randomInt: orToCallback((a: number, b?: number) =>
      b === undefined ? Math.floor(Math.random() * a) : a + Math.floor(Math.random() * (b - a)),
    ),
    randomUUID: () => crypto.randomUUID(),
    getRandomValues: (view: Uint8Array) => crypto.getRandomValues(view),
    webcrypto: crypto,
  };
}

/** `node:crypto`. */
export function fixedNodeCrypto(node: Node, draw: Draw): object {
  const buffer = (bytes: Uint8Array): Uint8Array =>
    (globalThis as unknown as { Buffer: { from(bytes: Uint8Array): Uint8Array } }).Buffer.from(bytes);
  const kept = (fresh: unknown): unknown => {
    if (typeof fresh === "string") return draw(fresh);
    if (fresh instanceof Uint8Array) return buffer(drawBytes(draw, fresh));
    if (!(fresh instanceof node.KeyObject)) return JSON.parse(draw(JSON.stringify(fresh)));
    if (fresh.type === "secret") return node.createSecretKey(drawBytes(draw, fresh.export()));
    const pem = draw(fresh.export({ type: fresh.type === "public" ? "spki" : "pkcs8", format: "pem" }) as string);
    return fresh.type === "public" ? node.createPublicKey(pem) : node.createPrivateKey(pem);
  };
  const keeping =
    (work: unknown) =>
    (...args: unknown[]) =>
      kept(Reflect.apply(work as () => unknown, node, args));
  const generateKeyPair = orToCallback(
    (...args: unknown[]) => {
      const fresh = Reflect.apply(node.generateKeyPairSync, node, args) as NodeCrypto.KeyPairKeyObjectResult;
      return { publicKey: kept(fresh.publicKey), privateKey: kept(fresh.privateKey) };
    },
    (pair) => Object.values(pair as object) as unknown[],
  );
  const generateKey = orToCallback(keeping(node.generateKeySync));
  const createSign = (algorithm: string): NodeCrypto.Sign => {
    const signer = node.createSign(algorithm);
    return Object.assign(signer, { sign: keeping(signer.sign.bind(signer)) });
  };
  return {
    ...node,
    ...seededFunctions(buffer),
    createSign,
    sign: orToCallback(keeping(node.sign)),
    publicEncrypt: keeping(node.publicEncrypt),
    generateKey,
    generateKeySync: generateKey,
    generateKeyPair,
    generateKeyPairSync: generateKeyPair,
  };
}
