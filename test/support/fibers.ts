import { expect } from "vitest";

export const soon = () => new Date(Date.now() + 300).toISOString();

export const makeFiber = async (api, fields) => {
  const answer = await api.post("/fibers", { idempotencyKey: crypto.randomUUID(), ...fields });
  expect(answer.status, answer.text).toBe(200);
  const { id } = answer.body.fiber;
  return {
    id,
    read: async () => (await api.get(`/fibers/${id}`)).body.fiber,
    execute: async (body?) => (await api.post(`/fibers/${id}/execute`, body)).body,
  };
};
