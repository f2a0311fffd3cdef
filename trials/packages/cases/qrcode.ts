import QRCode from "qrcode";

export async function run() {
  const url = await QRCode.toDataURL("ticket 42", { errorCorrectionLevel: "H" });
  const [prefix, data = ""] = url.split(",");
  const png = Buffer.from(data, "base64");
  const svg = await QRCode.toString("ticket 42", { type: "svg" });
  return { prefix, signature: png.toString("latin1", 1, 4), width: png.readUInt32BE(16), svg };
}
