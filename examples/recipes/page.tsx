import { decide } from "pagebandit/next";

export default async function Page({ searchParams }: PageProps<"/">) {
  const control = { title: "Spring sale" };
  const { values, display } = await decide("spring-sale", { control, searchParams });
  return <main><h1>{values.title}</h1>{display}</main>;
}
