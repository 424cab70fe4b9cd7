export default function Layout({ children }: LayoutProps<"/">) {
  return <html><body>{children}</body></html>;
}
