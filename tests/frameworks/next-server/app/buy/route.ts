import { convert } from "pagebandit/next";

export async function POST() {
  return Response.json(await convert({ id: "order-1", value: 20 }));
}
