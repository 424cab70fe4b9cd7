<template><main><h1>About</h1><p id="rest">Us</p></main></template>
