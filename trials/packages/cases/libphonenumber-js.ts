import parsePhoneNumber, { AsYouType } from "libphonenumber-js";

export async function run() {
  const phone = parsePhoneNumber("(202) 555-0142", "US");
  return {
    number: phone?.number,
    country: phone?.country,
    valid: phone?.isValid(),
    international: phone?.formatInternational(),
    typed: new AsYouType("US").input("2025550"),
  };
}
