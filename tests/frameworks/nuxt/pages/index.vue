<script setup>
const [title, clicks] = [ref("Original"), ref(0)];
onMounted(() => (window.hydrated = true));
</script>

<template>
  <main>
    <h1>{{ title }}</h1>
    <p id="rest">Plan <em>your</em> week</p>
    <button id="cta" @click="clicks++"><b v-if="clicks">…</b><i v-else>→</i>{{ clicks < 2 ? "Sign up" : "Added to cart" }}</button>
    <ul><li id="a">a</li><li id="b">b</li></ul>
    <form><input name="mail"></form>
    <NuxtLink id="away" to="/about">About</NuxtLink>
  </main>
</template>
