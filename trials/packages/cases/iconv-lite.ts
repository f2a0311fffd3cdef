import iconv from "iconv-lite";

export async function run() {
  const japanese = iconv.encode("請求書", "Shift_JIS");
  return {
    western: iconv.decode(Buffer.from([0x43, 0x61, 0x66, 0xe9, 0x20, 0x80]), "win1252"),
    hex: japanese.toString("hex"),
    japanese: iconv.decode(japanese, "Shift_JIS"),
  };
}
