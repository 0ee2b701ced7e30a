toolmend:
  form: library
  settings: {MODE: observe}
