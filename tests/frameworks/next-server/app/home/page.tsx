import Link from "next/link";

export default function Home() {
  return <Link href="/" prefetch={true}>To the sale</Link>;
}
